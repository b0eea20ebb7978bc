// Constant matrices of one size, each with its bias, in the order in which cpu/product/packed_product.hxx reads them.
#pragma once

#include "sofie/core/memory.hxx"
#include "sofie/simd/dispatch.hxx"

namespace sofie_runtime {
namespace {

inline size_t width_of(Level level) {
  return dispatch(level, [](auto isa) { return decltype(isa)::width; });
}

// A panel is one vector of outputs: their biases, then their weights for input 0, for input 1, and so on.
// Panels this narrow suit a register tile of any shape, so one copy serves a single row and many.
template <class T>
class PackedWeightsOf {
 public:
  PackedWeightsOf() = default;

  // All zeros.
  [[gnu::noinline]] PackedWeightsOf(Level level, size_t matrices, size_t inputs, size_t outputs)
      : inputs_(inputs),
        outputs_(outputs),
        width_(width_of(level) * sizeof(float) / sizeof(T)),
        matrix_size_((inputs + 1) * round_up(outputs, width_)),
        values_(matrices * matrix_size_) {
    std::memset(values_, 0, values_.size() * sizeof(T));
  }

  T& bias(size_t matrix, size_t output) {
    const size_t lane = output & (width_ - 1);
    return values_[matrix * matrix_size_ + (output - lane) * (inputs_ + 1) + lane];
  }
  T& weight(size_t matrix, size_t input, size_t output) { return (&bias(matrix, output))[(input + 1) * width_]; }

  // Repeats the last output in the lanes after it, as cpu/layout.hxx asks.
  [[gnu::noinline]] void fill_spare_lanes() {
    const size_t used = outputs_ % width_;
    for (size_t end = matrix_size_; used != 0 && end <= values_.size(); end += matrix_size_) {
      for (size_t vector = end - (inputs_ + 1) * width_; vector < end; vector += width_) {
        const auto last = values_[vector + used - 1];
        for (size_t lane = used; lane < width_; ++lane) values_[vector + lane] = last;
      }
    }
  }

  size_t inputs() const { return inputs_; }
  size_t outputs() const { return outputs_; }
  const T* panels(size_t matrix) const { return values_ + matrix * matrix_size_; }

  // Whether the weights are too many to be waiting in the L2 cache, and go on for `outputs` from `panels`.
  bool worth_prefetching(const T* panels, size_t outputs) const {
    return values_.size() * sizeof(T) > 262144 &&
           outputs * (inputs_ + 1) <= static_cast<size_t>(values_ + values_.size() - panels);
  }

 private:
  size_t inputs_ = 0, outputs_ = 0, width_ = 0, matrix_size_ = 0;
  Array<T> values_;
};
using PackedWeights = PackedWeightsOf<float>;

}  // namespace
}  // namespace sofie_runtime
