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
// Half as many take what is left, and so on.
template <class Isa, size_t Vectors>
SOFIE_INLINE inline void row_tiles(const float* x, size_t inputs, const float* panels, float* y, size_t outputs,
                                   float floor) {
  using V = Floats<Isa::width>;
  const size_t panel_size = (inputs + 1) * V::width;
  for (; outputs > (Vectors - 1) * V::width; panels += Vectors * panel_size) {
    RegisterTile<Isa, 1, Vectors> tile;
    tile.for_each([&](size_t, size_t v) SOFIE_INLINE { tile.sums[0][v] = V::load(panels + v * panel_size); });
    tile.accumulate(
        inputs, [&](size_t k, size_t) SOFIE_INLINE { return x[k]; },
        [&](size_t k, size_t v) SOFIE_INLINE { return V::load(panels + v * panel_size + (k + 1) * V::width); });
    store_tile(tile, {y, 0}, outputs - (Vectors - 1) * V::width, floor);
    if (outputs <= Vectors * V::width) return;
    y += Vectors * V::width;
    outputs -= Vectors * V::width;
  }
  if constexpr (Vectors > 1) row_tiles<Isa, Vectors / 2>(x, inputs, panels, y, outputs, floor);
}

template <class Isa>
[[gnu::noinline]] void matmul_in_blocks(size_t rows, Matrix<const float> x, const PackedMatrix& layer, float* y,
                                        bool relu) {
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

// y is contiguous, and must not overlap x.
template <class Isa>
void packed_matmul(size_t rows, Matrix<const float> x, const PackedMatrix& layer, float* y, bool relu) {
  if (rows != 1) return matmul_in_blocks<Isa>(rows, x, layer, y, relu);
  Isa::run([row = x.data, &weights = layer.weights, y, relu]() SOFIE_INLINE {
    row_tiles<Isa, 8>(row, weights.inputs(), weights.panels(0), y, weights.outputs(), relu_floor(relu));
  });
}

}  // namespace
}  // namespace sofie_runtime
