// Times a model's cpu and blas back ends and ONNX Runtime, in turns, on one thread. Prints a CSV line a result.
#pragma once

#include <onnxruntime_cxx_api.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <functional>
#include <random>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace race {

inline std::vector<float> normal_values(std::size_t count) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

// ONNX Runtime at its quickest: every optimisation on, with input and output tensors made beforehand.
class Peer {
 public:
  Peer(const char* path, std::size_t batch) : session_(environment_, path, one_thread()) {
    Ort::AllocatorWithDefaultOptions allocator;
    input_name_ = session_.GetInputNameAllocated(0, allocator).get();
    output_name_ = session_.GetOutputNameAllocated(0, allocator).get();
    auto shape = session_.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
    if (shape[0] < 0) shape[0] = static_cast<std::int64_t>(batch);
    input_ = Ort::Value::CreateTensor<float>(allocator, shape.data(), shape.size());

    const std::vector<float> values = normal_values(input_.GetTensorTypeAndShapeInfo().GetElementCount());
    std::copy(values.begin(), values.end(), input());
    run();
  }

  void run() {
    const char *input_name = input_name_.c_str(), *output_name = output_name_.c_str();
    session_.Run(run_options_, &input_name, &input_, 1, &output_name, &output_, 1);
  }

  float* input() { return input_.GetTensorMutableData<float>(); }

  std::vector<float> output() const {
    const float* values = output_.GetTensorData<float>();
    return {values, values + output_.GetTensorTypeAndShapeInfo().GetElementCount()};
  }

 private:
  static Ort::SessionOptions one_thread() {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    return options;
  }

  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session_;
  Ort::RunOptions run_options_;
  std::string input_name_, output_name_;
  Ort::Value input_{nullptr}, output_{nullptr};
};

template <class Session>
auto infer(const Session& session, std::size_t batch, const float* x, int) -> decltype(session.infer(batch, x)) {
  return session.infer(batch, x);
}

// For a model with a fixed shape.
template <class Session>
std::vector<float> infer(const Session& session, std::size_t, const float* x, long) {
  return session.infer(x);
}

inline void compare(const char* name, const std::vector<float>& ours, const std::vector<float>& theirs) {
  const auto close = [](float a, float b) { return std::abs(a - b) <= 1e-4f + 1e-4f * std::abs(b); };
  if (!std::equal(ours.begin(), ours.end(), theirs.begin(), theirs.end(), close)) {
    throw std::runtime_error(std::string(name) + " disagrees with its reference");
  }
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

  // About 2 ms of calls, after as many to warm up.
  double warm() const {
    const auto calls = static_cast<std::size_t>(2e6 / nanoseconds(3)) + 1;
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
inline std::vector<double> take_turns(const std::vector<Contender>& contenders, bool flushed, std::size_t rounds) {
  std::vector<std::vector<double>> times(contenders.size());
  for (std::size_t round = 0; round < rounds; ++round) {
    for (std::size_t turn = 0; turn < contenders.size(); ++turn) {
      const std::size_t i = (round + turn) % contenders.size();
      times[i].push_back(flushed ? contenders[i].flushed() : contenders[i].warm());
    }
  }
  std::vector<double> result;
  for (auto& own : times) {
    std::sort(own.begin(), own.end());
    result.push_back(own[flushed ? rounds / 2 : 0]);
  }
  return result;
}

template <class Cpu, class Blas>
void run(const char* model, const char* path, std::size_t batch, bool flushed, std::size_t rounds) {
  const Cpu cpu;
  const Blas blas;
  Peer peer(path, batch);
  const float* x = peer.input();
  compare("cpu", infer(cpu, batch, x, 0), peer.output());
  compare("blas", infer(blas, batch, x, 0), peer.output());

  const std::vector<Contender> contenders = {
      {"cpu", [&] { infer(cpu, batch, x, 0); }},
      {"blas", [&] { infer(blas, batch, x, 0); }},
      {"onnxruntime", [&] { peer.run(); }},
  };
  const std::vector<double> times = take_turns(contenders, flushed, rounds);
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    std::printf("%s,%zu,%s,%s,%s,%.1f\n", model, batch, flushed ? "flushed" : "warm", cpu.isa(), contenders[i].name,
                times[i] / batch);
  }
}

}  // namespace race
