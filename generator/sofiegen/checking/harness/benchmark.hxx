#include <chrono>

#include "common.hxx"

namespace sofie_harness {

// Small batches take turns with this many events in all, so that the CPU cannot learn one event's branches.
constexpr std::size_t distinct_events = 1024;
constexpr std::size_t distinct_values = 1 << 17;
constexpr double least_seconds_in_a_round = 0.02;
constexpr std::size_t rounds = 7;

// The inputs of a few calls. Each input goes on through its pool from where the last call's stopped.
template <class Inputs>
std::vector<Inputs> make_inputs(const Inputs& pools, std::size_t events, Data& data) {
  std::vector<std::size_t> counts(std::tuple_size_v<Inputs>);
  std::size_t values = 1;
  for (std::size_t& count : counts) values += count = data.count();
  // An input of positions stays below its limit. The others have 0.
  std::vector<std::size_t> limits(counts.size());
  for (std::size_t& limit : limits) limit = data.count();
  std::vector<Inputs> calls(std::max<std::size_t>(std::min(distinct_events / events, distinct_values / values), 1));
  for (std::size_t call = 0; call < calls.size(); ++call) {
    calls[call] = pools;
    for_each_tensor(calls[call], [&](std::size_t position, auto& input) {
      std::decay_t<decltype(input)> filled(counts[position]);
      std::size_t next = call * filled.size();
      for (auto& value : filled) {
        value = input[next++ % input.size()];
        using Element = std::decay_t<decltype(value)>;
        if (limits[position] != 0) value = static_cast<Element>(static_cast<std::size_t>(value) % limits[position]);
      }
      input.swap(filled);
    });
  }
  return calls;
}

// The median of several rounds, after as many calls as it takes to find a round's length.
template <class Call>
double seconds_per_call(Call call) {
  const auto time = [&](std::size_t calls) {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t made = 0; made < calls; ++made) call();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  call();
  std::size_t calls = 1;
  while (time(calls) < least_seconds_in_a_round) calls *= 2;
  std::array<double, rounds> seconds{};
  for (double& round : seconds) round = time(calls) / static_cast<double>(calls);
  std::sort(seconds.begin(), seconds.end());
  return seconds[rounds / 2];
}

template <class Model>
bool benchmark(Data& data, const std::string& weights_path) {
  const typename Model::Session session(weights_path);
  const auto pools = read_tensors<typename Model::Inputs>(data);
  std::printf("%s on %s\n%8s %14s %14s\n", Model::name, session.isa(), "events", "us per event", "us per call");
  for (std::size_t batches = data.count(); batches > 0; --batches) {
    const auto description = data.array<std::string>();
    const std::size_t events = data.count();
    const auto sizes = read_sizes<Model>(data);
    const auto inputs = make_inputs(pools, events, data);
    auto outputs = make_outputs<Model>(sizes);
    std::size_t next = 0;
    const double microseconds = 1e6 * seconds_per_call([&] {
                                  Model::call(session, sizes, inputs[next], outputs);
                                  // The outputs count as read, even where the optimiser can see into the model.
                                  __asm__ volatile("" : : "r"(&outputs) : "memory");
                                  if (++next == inputs.size()) next = 0;
                                });
    std::printf("%8zu %14.4f %14.3f   %s\n", events, microseconds / static_cast<double>(events), microseconds,
                description.c_str());
    std::fflush(stdout);
  }
  return true;
}

}  // namespace sofie_harness
