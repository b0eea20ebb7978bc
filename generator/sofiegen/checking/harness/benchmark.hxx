#include <array>
#include <chrono>

#include "common.hxx"

namespace sofie_harness {

constexpr double least_seconds_in_a_round = 0.02;
constexpr std::size_t rounds = 7;

// The inputs of a few calls. Each input goes on through its pool from where the last call's stopped.
inline std::vector<Bytes> make_inputs(const Model& model, const std::vector<Bytes>& pools, std::size_t calls,
                                      const Counts& counts, const Counts& limits) {
  std::vector<Bytes> inputs(calls * pools.size());
  for (std::size_t number = 0; number < inputs.size(); ++number) {
    const std::size_t input = number % pools.size(), size = model.inputs[input].element_size;
    inputs[number].resize(counts[input] * size);
    const std::size_t start = number / pools.size() * inputs[number].size();
    for (std::size_t byte = 0; byte < inputs[number].size(); byte += size) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &pools[input][(start + byte) % pools[input].size()], size);
      if (limits[input] != 0) bits %= limits[input];  // It holds positions.
      std::memcpy(&inputs[number][byte], &bits, size);
    }
  }
  return inputs;
}

// The median of several rounds, after as many calls as it takes to find a round's length.
template <class Action>
double seconds_per_call(Action call) {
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

inline bool benchmark(const Model& model, Data& data) {
  const std::vector<Bytes> pools = data.arrays(model.input_count);
  std::printf("%s on %s\n", model.name, model.isa(model.session));
  std::printf("%8s %14s %14s\n", "events", "us per event", "us per call");
  for (std::size_t batches = data.count(); batches > 0; --batches) {
    const auto description = data.array<std::string>();
    const std::size_t events = data.count(), distinct_calls = data.count();
    Call call(model, data.counts(model.size_count));
    const Counts counts = data.counts(pools.size()), limits = data.counts(pools.size());
    const std::vector<Bytes> inputs = make_inputs(model, pools, distinct_calls, counts, limits);
    const std::vector<const void*> table = addresses(inputs);
    std::size_t next = 0;
    const auto next_call = [&] {
      call.run(table.data() + next);
      if ((next += pools.size()) == table.size()) next = 0;
    };
    const double microseconds = 1e6 * seconds_per_call(next_call);
    std::printf("%8zu %14.4f %14.3f   %s\n", events, microseconds / static_cast<double>(events), microseconds,
                description.c_str());
    std::fflush(stdout);
  }
  return true;
}

}  // namespace sofie_harness
