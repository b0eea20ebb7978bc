// A dense layer of doubles, by the tiles that layers of floats share.
#pragma once

#include "sofie/cpu/product/dense.hxx"
#include "sofie/simd/doubles.hxx"

namespace sofie_runtime {
namespace {

struct DoubleLayer {
  PackedWeightsOf<double> weights;

  // Weight (input, output) is at input * input_stride + output * output_stride. The bias is left to the epilogue.
  [[gnu::noinline]] void pack(Level level, size_t inputs, size_t outputs, const double* from, size_t input_stride,
                              size_t output_stride) {
    weights = PackedWeightsOf<double>(level, 1, inputs, outputs);
    for (size_t output = 0; output < outputs; ++output) {
      for (size_t input = 0; input < inputs; ++input) {
        weights.weight(0, input, output) = from[input * input_stride + output * output_stride];
      }
    }
    weights.fill_spare_lanes();
  }
};

// Leaves the sums in y, and calls epilogue(cursor, sums) for each block of rows. x and y are contiguous.
template <class Layout, size_t Outputs, class Epilogue>
void double_dense(size_t rows, const double* x, const DoubleLayer& layer, double* y, const Epilogue& epilogue) {
  using Isa = WithDoubles<typename Layout::Isa>;
  const size_t inputs = layer.weights.inputs(), block = rows_in_block(inputs);
  for (size_t first = 0; first < rows; first += block) {
    const size_t count = smaller(block, rows - first);
    any_dense<Isa>(count, {x + first * inputs, inputs}, layer.weights, y + first * Outputs, false, 0);
    map<Plain<Isa>>(count, fixed<Outputs>, [=](auto at) SOFIE_INLINE {
      at.row += first;
      epilogue(at, at.load(y, at.row * Outputs));
    });
  }
}

}  // namespace
}  // namespace sofie_runtime
