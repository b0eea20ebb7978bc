// A contender is a shared library: contender.cxx, and one source that defines make().
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <string_view>
#include <vector>

namespace race {

// With ONNX's numbers.
enum class Type : std::int64_t { float32 = 1, int32 = 6, int64 = 7, boolean = 9, float64 = 11 };

// As NumPy calls it.
Type type_called(std::string_view name);

std::vector<double> as_doubles(Type type, const void* values, std::size_t count);

// The peers start their own tensors on a cache line.
template <class T>
struct OnCacheLines {
  using value_type = T;
  T* allocate(std::size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t{64})); }
  void deallocate(T* memory, std::size_t) { ::operator delete(memory, std::align_val_t{64}); }
};

using Bytes = std::vector<char, OnCacheLines<char>>;

struct Tensor {
  Type type;
  std::vector<std::int64_t> shape;
  Bytes bytes;

  template <class T = float>
  T* data() {
    return static_cast<T*>(static_cast<void*>(bytes.data()));
  }
};

using Inputs = std::vector<Tensor>;
using Outputs = std::vector<std::vector<double>>;

struct Contender {
  virtual ~Contender() = default;
  // What is timed.
  virtual void run(std::size_t call) = 0;
  // What is compared.
  virtual Outputs outputs(std::size_t call) = 0;
};

// `calls` holds the inputs of each call, all of one shape, and outlives the contender.
Contender* make(const char* file, std::vector<Inputs>& calls);

// For a peer that scores one event of a forest. Its predict() takes the features.
template <class Forest>
struct EventByEvent : Contender {
  EventByEvent(const char* file, std::vector<Inputs>& calls)
      : forest(file), calls(calls), scores(calls[0][0].shape[0]) {}

  void run(std::size_t call) override {
    Tensor& x = calls[call][0];
    for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = forest.predict(x.data() + i * x.shape[1]);
  }

  Outputs outputs(std::size_t call) override { return run(call), Outputs{{scores.begin(), scores.end()}}; }

  Forest forest;
  std::vector<Inputs>& calls;
  std::vector<float> scores;
};

}  // namespace race
