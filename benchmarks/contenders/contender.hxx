// A contender is a shared library: contender.cxx, and one source that defines make().
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace race {

struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<float> values;
};

using Inputs = std::vector<Tensor>;
using Outputs = std::vector<std::vector<float>>;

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
    for (std::size_t i = 0; i < scores.size(); ++i) scores[i] = forest.predict(&x.values[i * x.shape[1]]);
  }

  Outputs outputs(std::size_t call) override { return run(call), Outputs{scores}; }

  Forest forest;
  std::vector<Inputs>& calls;
  std::vector<float> scores;
};

}  // namespace race
