// single ROUNDS COMPLETE_TREES MODEL.onnx [TL2CGEN.so]: times one event at a call, and prints "contender,nanoseconds".
#include <dlfcn.h>

#include "forest.hxx"
#include "race.hxx"

void load_plain_loop(const char* path);
float plain_loop(const float* x);

int main(int count, char** arguments) {
  // Each call has another event, or a branch predictor would learn the path through every tree.
  constexpr std::size_t features = 28, events = 4096;
  std::vector<float> x = race::normal_values(events * features);
  const sofie::forest::Session model;
  load_plain_loop(arguments[2]);
  race::Peer peer(arguments[3], {{{1, features}, std::vector<float>(features)}});

  std::vector<std::pair<const char*, std::function<float(float*)>>> predictors = {
      {"rules_sofie", [&](float* event) { return model.infer(event)[0]; }},
      {"plain loop", plain_loop},
      {"ONNX Runtime", [&](float* event) {
         std::copy_n(event, features, peer.input(0));
         peer.run();
         return peer.output(0).back();
       }}};
  if (count > 4) {
    const auto predict =
        reinterpret_cast<void (*)(float*, int, float*)>(dlsym(dlopen(arguments[4], RTLD_NOW), "predict"));
    predictors.emplace_back("tl2cgen", [predict](float* event) {
      float score = 0;
      predict(event, 0, &score);
      return score;
    });
  }

  std::size_t next = 0;
  std::vector<race::Contender> contenders;
  for (const auto& predictor : predictors) {
    for (float* event = x.data(); event < x.data() + x.size(); event += features) {
      race::compare(predictor.first, {predictor.second(event)}, std::vector{predictors[2].second(event)});
    }
    contenders.push_back({predictor.first, [&] { predictor.second(&x[next++ % events * features]); }});
  }
  const std::vector<double> times = race::take_turns(contenders, false, std::stoul(arguments[1]));
  for (std::size_t i = 0; i < times.size(); ++i) std::printf("%s,%.0f\n", contenders[i].name, times[i]);
}
