// y = x * weights + bias, for any number of rows and sizes that are known only at run time.
#pragma once

#include "dense_layer.hxx"
#include "packed_product.hxx"

namespace sofie_runtime {
namespace {

struct PackedMatrix {
  PackedWeights weights;

  [[gnu::noinline]] void pack(Level level, const LayerSource& source) {
    weights = PackedWeights(level, 1, source.inputs, source.outputs);
    for (size_t output = 0; output < source.outputs; ++output) {
      weights.bias(0, output) = source.bias_of(output);
      for (size_t input = 0; input < source.inputs; ++input) {
        weights.weight(0, input, output) = source.weight(input, output);
      }
    }
  }
};

// A single row uses each weight once, so it takes many panels at a time to hide the latency of its sums.
template <class Isa>
void packed_row(const float* x, const PackedWeights& weights, float* y, bool relu) {
  Isa::run([x, &weights, y, relu]() SOFIE_INLINE {
    const PanelRange all{weights.panels(0), weights.inputs(), weights.outputs()};
    for_each_range<Isa, 8>(all, [&](auto vectors, PanelRange panels, size_t first) SOFIE_INLINE {
      product_tile<Isa, 1, decltype(vectors)::value>({x}, one_piece(all.inputs), panels, {y + first, 0},
                                                     relu_floor(relu));
    });
  });
}

template <class Isa>
[[gnu::noinline]] void packed_rows(size_t rows, Matrix<const float> x, const PackedMatrix& layer, float* y, bool relu) {
  // A block of rows stays in the L2 cache while all the weights pass over it.
  constexpr size_t most = 96;
  const size_t inputs = layer.weights.inputs(), outputs = layer.weights.outputs();
  const size_t block = inputs <= 512 ? most : inputs <= 2048 ? most / 2 : most / 4;
  size_t starts[most];
  for (size_t row = 0; row < smaller(block, rows); ++row) starts[row] = row * x.row_stride;
  for (size_t first = 0; first < rows; first += block) {
    packed_product<Isa>({x.data + first * x.row_stride, smaller(block, rows - first), starts, one_piece(inputs)},
                        layer.weights, 0, {y + first * outputs, outputs}, relu);
  }
}

// y is contiguous.
template <class Isa>
void packed_matmul(size_t rows, Matrix<const float> x, const PackedMatrix& layer, float* y, bool relu) {
  rows == 1 ? packed_row<Isa>(x.data, layer.weights, y, relu) : packed_rows<Isa>(rows, x, layer, y, relu);
}

}  // namespace
}  // namespace sofie_runtime
