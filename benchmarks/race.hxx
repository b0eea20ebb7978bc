// Checks that contenders agree, and times them in turns, on one thread.
#pragma once

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "peer.hxx"

namespace race {

inline std::vector<float> normal_values(std::size_t count) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

inline void compare(const std::string& name, const std::vector<float>& ours, const std::vector<float>& theirs) {
  const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-4f + 1e-4f * std::abs(b); };
  if (ours.size() != theirs.size()) throw std::runtime_error(name + " disagrees with its reference in size");
  const auto [our, their] = std::mismatch(ours.begin(), ours.end(), theirs.begin(), close);
  if (our != ours.end()) {
    throw std::runtime_error(name + " disagrees with its reference: element " + std::to_string(our - ours.begin()) +
                             " is " + std::to_string(*our) + ", not " + std::to_string(*their));
  }
}

inline void compare(const std::string& name, const std::vector<std::vector<float>>& outputs, const Peer& peer) {
  if (outputs.size() != peer.output_count()) throw std::runtime_error(name + " has another number of outputs");
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    compare("output " + std::to_string(i) + " of " + name, outputs[i], peer.output(i));
  }
}

inline void compare(const std::string& name, const std::vector<float>& only_output, const Peer& peer) {
  compare(name, std::vector<std::vector<float>>{only_output}, peer);
}

// Pushes code and data out of every cache, as the rest of an event's reconstruction would.
inline void flush_caches() {
  static std::vector<char> memory(static_cast<std::size_t>(std::max(3 * sysconf(_SC_LEVEL3_CACHE_SIZE), 96L << 20)));
  for (std::size_t i = 0; i < memory.size(); i += 64) ++memory[i];
  asm volatile("" : : "r"(memory.data()) : "memory");
}

struct Contender {
  const char* name;
  std::function<void()> call;

  double nanoseconds(std::size_t calls) const {
    const auto start = std::chrono::steady_clock::now();
    for (std::size_t i = 0; i < calls; ++i) call();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / calls;
  }

  // About 2 ms of calls or one longer call, after as many to warm up.
  double warm() const {
    constexpr double turn = 2e6;
    if (nanoseconds(1) > turn) return nanoseconds(1);
    const auto calls = static_cast<std::size_t>(turn / nanoseconds(3)) + 1;
    nanoseconds(calls);
    return nanoseconds(calls);
  }

  double flushed() const {
    flush_caches();
    return nanoseconds(1);
  }
};

// Each contender's time, over rounds in which each has one turn. Warm, it is the quickest turn, since a disturbance
// can only add time. Flushed, a turn is one call whose own time varies, so it is the median.
// No round but the first starts after `seconds`.
inline std::vector<double> take_turns(const std::vector<Contender>& contenders, bool flushed, std::size_t rounds,
                                      double seconds = INFINITY) {
  std::vector<std::vector<double>> times(contenders.size());
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      const std::size_t i = (round + turn) % contenders.size();
      times[i].push_back(flushed ? contenders[i].flushed() : contenders[i].warm());
    }
    if (std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() > seconds) break;
  }
  std::vector<double> result;
  for (auto& own : times) {
    std::sort(own.begin(), own.end());
    result.push_back(own[flushed ? own.size() / 2 : 0]);
  }
  return result;
}

}  // namespace race
