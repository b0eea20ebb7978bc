// engines ROUNDS WEIGHTS: prints the nanoseconds an event of each choice of engines, alone and in batches of 1024.
#include "binned.hxx"
#include "cheapest.hxx"
#include "linked.hxx"
#include "race.hxx"

int main(int, char** arguments) {
  constexpr std::size_t features = 28, events = 1024;
  const std::vector<float> x = race::normal_values(events * features);
  const sofie::linked::Session linked(arguments[2]);
  const sofie::binned::Session binned(arguments[2]);
  const sofie::cheapest::Session cheapest(arguments[2]);
  race::compare("binned", binned.infer(events, x.data()), linked.infer(events, x.data()));

  for (std::size_t batch : {std::size_t{1}, events}) {
    std::size_t next = 0;
    const auto contender = [&](const char* name, const auto& model) {
      return race::Contender{name, [&] { model.infer(batch, &x[next++ * batch % events * features]); }};
    };
    const std::vector<race::Contender> contenders = {contender("linked", linked), contender("binned", binned),
                                                     contender("cheapest", cheapest)};
    const std::vector<double> times = race::take_turns(contenders, false, std::stoul(arguments[1]));
    for (std::size_t i = 0; i < times.size(); ++i)
      std::printf("%zu,%s,%.0f\n", batch, contenders[i].name, times[i] / batch);
  }
}
