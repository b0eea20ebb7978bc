// bounds MODEL.onnx INPUTS WEIGHT_BYTES SECONDS: prints "isa,name,nanoseconds" for a call, for the same under
// --reproducible, for one multiply-add at the core's peak, for reading the weights, and for a call on 1 and 2 threads.
#include <sched.h>

#include <atomic>
#include <sofie/core/memory.hxx>
#include <sofie/cpu/product/register_tile.hxx>
#include <thread>

#include "call.hxx"
#include "cpu.hxx"
#include "race.hxx"
#include "reproducible.hxx"

namespace rt = sofie_runtime;

constexpr std::size_t multiply_adds = 12 * 16 * 1024;

// Twelve independent sums, all in registers.
template <class Isa>
void at_peak() {
  volatile float result[12] = {};
  Isa::run([&result]() SOFIE_INLINE {
    using V = rt::Floats<Isa::width>;
    rt::RegisterTile<Isa, 12, 1> tile;
    tile.for_each([&](std::size_t r, std::size_t) SOFIE_INLINE { tile.sums[r][0] = V(result[r]); });
    const V factor(result[0]);
    for (std::size_t k = 0; k < multiply_adds / (12 * Isa::width); ++k) {
      tile.for_each([&](std::size_t r, std::size_t)
                        SOFIE_INLINE { tile.sums[r][0] = multiply_add(factor, factor, tile.sums[r][0]); });
    }
    tile.for_each([&](std::size_t r, std::size_t) SOFIE_INLINE { result[r] = sum_of_lanes(tile.sums[r][0]); });
  });
}

template <class Isa>
void read_all(float* values, std::size_t count) {
  Isa::run([values, count]() SOFIE_INLINE {
    using V = rt::Floats<Isa::width>;
    rt::RegisterTile<Isa, 8, 1> tile;
    tile.clear();
    for (const float* next = values; next < values + count; next += 8 * Isa::width) {
      tile.for_each([&](std::size_t r, std::size_t) SOFIE_INLINE {
        tile.sums[r][0] = from_bits(to_bits(tile.sums[r][0]) | to_bits(V::load(next + r * Isa::width)));
      });
    }
    tile.for_each([&](std::size_t r, std::size_t) SOFIE_INLINE { tile.sums[r][0].store(values + r * Isa::width); });
  });
}

// A call's time on the slowest of these cores, with a thread on each.
double on_cores(const race::Contender& contender, std::size_t calls, const std::vector<int>& cores) {
  std::vector<double> times(cores.size());
  std::vector<std::thread> threads;
  std::atomic<std::size_t> warm = 0;
  for (std::size_t i = 0; i < cores.size(); ++i) {
    threads.emplace_back([&, i] {
      cpu_set_t only{};
      CPU_SET(cores[i], &only);
      sched_setaffinity(0, sizeof only, &only);
      contender.nanoseconds(calls);
      for (++warm; warm < cores.size();) {
      }
      times[i] = contender.nanoseconds(calls);
    });
  }
  for (auto& thread : threads) thread.join();
  return *std::max_element(times.begin(), times.end());
}

std::vector<int> two_cores() {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE && cores.size() < 2; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  if (cores.size() < 2) throw std::runtime_error("Two threads need two cores.");
  return cores;
}

// The time for each call.
struct Round {
  double one_thread, two_threads;
  double gain() const { return one_thread / two_threads; }
};

// A shared host slows each core by its own amount from moment to moment, so a round takes only a few milliseconds.
Round one_round(const race::Contender& contender, std::size_t calls, const std::vector<int>& cores) {
  const double first = on_cores(contender, calls, {cores[0]}), both = on_cores(contender, calls, cores);
  return {std::max(first, on_cores(contender, calls, {cores[1]})), both / 2};
}

// At times a host runs two virtual cores on one real one. A loop in registers then gains nothing from a second thread,
// and the round does not count. Two hyperthreads of one core are always like that, so in the end every round counts.
Round median_round(const race::Contender& contender, const race::Contender& in_registers, double seconds) {
  const auto cores = two_cores();
  const auto calls = static_cast<std::size_t>(2e6 / contender.warm()) + 1;
  const auto start = std::chrono::steady_clock::now();
  std::vector<Round> rounds;
  for (std::chrono::duration<double> spent{}; spent.count() < seconds || rounds.size() < 9;) {
    const bool counts = spent.count() > seconds + 10 || one_round(in_registers, 200, cores).gain() > 1.5;
    if (counts) rounds.push_back(one_round(contender, calls, cores));
    spent = std::chrono::steady_clock::now() - start;
  }
  std::sort(rounds.begin(), rounds.end(), [](Round a, Round b) { return a.gain() < b.gain(); });
  return rounds[rounds.size() / 2];
}

int main(int, char** arguments) try {
  const race::Tensors x = race::read_tensors(arguments[2]);
  const sofie::cpu::Session cpu;
  const sofie::reproducible::Session reproducible;
  const race::Peer peer(arguments[1], x);
  race::compare("cpu", infer(cpu, x), peer);
  race::compare("reproducible", infer(reproducible, x), peer);

  const std::size_t count = rt::round_up(std::stoul(arguments[3]) / sizeof(float), 128);
  rt::Buffer weights(count);
  std::fill_n(&weights[0], count, 0.0f);
  const rt::Level level = rt::choose_level();
  const std::vector<race::Contender> contenders = {
      {"cpu", [&] { infer(cpu, x); }},
      {"reproducible", [&] { infer(reproducible, x); }},
      {"multiply-add", [&] { rt::dispatch(level, [](auto isa) { at_peak<decltype(isa)>(); }); }},
      {"read", [&] { rt::dispatch(level, [&](auto isa) { read_all<decltype(isa)>(weights, count); }); }},
  };
  const double seconds = std::stod(arguments[4]);
  auto times = race::take_turns(contenders, false, SIZE_MAX, seconds / 2);
  times[2] /= multiply_adds;
  for (std::size_t i = 0; i < times.size(); ++i) std::printf("%s,%s,%g\n", cpu.isa(), contenders[i].name, times[i]);

  const auto [one, two] = median_round(contenders[0], contenders[2], seconds / 2);
  std::printf("%s,one thread,%g\n%s,two threads,%g\n", cpu.isa(), one, cpu.isa(), two);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
