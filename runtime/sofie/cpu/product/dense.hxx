// y = epilogue(x * weights + bias), with constant weights. This file chooses the tile. x and y must not overlap.
#pragma once

#include "sofie/cpu/product/rows_across_lanes.hxx"
#include "sofie/cpu/product/single_row.hxx"

namespace sofie_runtime {
namespace {

// A block of rows stays in the L2 cache while all the weights pass over it.
constexpr size_t most_rows_in_block = 96;
constexpr size_t rows_in_block(size_t inputs) {
  return most_rows_in_block / (inputs <= 512 ? 1 : inputs <= 2048 ? 2 : 4);
}

// Every layer shares it, whatever its sizes.
template <class Isa>
[[gnu::noinline]] void any_dense(size_t rows, Matrix<const ElementOf<Isa>> x,
                                 const PackedWeightsOf<ElementOf<Isa>>& weights, ElementOf<Isa>* y, bool relu,
                                 size_t step) {
  const size_t inputs = weights.inputs(), outputs = weights.outputs(), block = rows_in_block(inputs);
  if (outputs == 0) return;
  if (rows == 1) {
    return Isa::run([=, panels = weights.panels(0)]() SOFIE_INLINE {
      any_single_row<Isa, is_fallback<Isa> ? 4 : 8>(x.data, inputs, panels, y, outputs, relu_floor(relu),
                                                    step % 2 != 0);
    });
  }
  size_t starts[most_rows_in_block];
  for (size_t row = 0; row < smaller(block, rows); ++row) starts[row] = row * x.row_stride;
  for (size_t first = 0; first < rows; first += block) {
    packed_product<Isa>({x.data + first * x.row_stride, smaller(block, rows - first), starts, one_piece(inputs), true},
                        weights, 0, {y + first * outputs, outputs}, relu);
  }
}

// In a chain, for the events in flight. A loop gives its step.
template <class Layout, size_t Inputs, size_t Outputs, class Epilogue = Unchanged>
void dense(const float* x, const DenseLayer& layer, float* y, const Epilogue& epilogue = {}, size_t step = 0) {
  using Isa = typename Layout::Isa;
  if constexpr (Layout::events == 1) {
    single_row<Isa, Inputs, Outputs>(x, layer, y, epilogue, 0, step);
  } else {
    constexpr size_t in_tile = outputs_in_tile<Isa, Layout::vectors>(Outputs);
    const float* const panels = layer.weights.panels(0);
    if constexpr (Inputs * Outputs <= 256) {
      // Only so small a layer gains from a kernel of its own. The others share one for each size of tile.
      rows_across_lanes<Layout, in_tile>(x, fixed<Inputs>, panels, fixed<Outputs>, y, epilogue);
    } else {
      rows_across_lanes<Layout, in_tile>(x, Inputs, panels, Outputs, y,
                                         Floor{relu_floor(std::is_same_v<Epilogue, Relu>)});
      if constexpr (!is_floor<Epilogue>) finish_rows<Layout, Outputs>(y, 0, 1, epilogue);
    }
  }
}

// Outside a chain, for evenly spaced rows. y is contiguous.
template <class Layout, size_t Inputs, size_t Outputs, class Epilogue = Unchanged>
void dense(size_t rows, Matrix<const float> x, const DenseLayer& layer, float* y, const Epilogue& epilogue = {},
           size_t step = 0) {
  using Isa = typename Layout::Isa;
  if constexpr (is_floor<Epilogue>) {
    any_dense<Isa>(rows, x, layer.weights, y, std::is_same_v<Epilogue, Relu>, step);
  } else {
    for (size_t first = 0; first < rows; first += rows_in_block(Inputs)) {
      const size_t count = smaller(rows_in_block(Inputs), rows - first);
      any_dense<Isa>(count, {x.data + first * x.row_stride, x.row_stride}, layer.weights, y + first * Outputs, false,
                     step);
      finish_rows<Layout, Outputs>(y, first, first + count, epilogue);
    }
  }
}

// The same for a fixed number. A few rows go one by one, if the weights stay in the L1 cache meanwhile.
template <class Layout, size_t Inputs, size_t Outputs, size_t Rows, class Epilogue = Unchanged>
void dense(Fixed<Rows>, Matrix<const float> x, const DenseLayer& layer, float* y, const Epilogue& epilogue = {},
           size_t step = 0) {
  if constexpr (Rows == 1 || (Rows <= 4 && Inputs * Outputs <= 4096)) {
    for (size_t row = 0; row < Rows; ++row) {
      single_row<typename Layout::Isa, Inputs, Outputs>(x.data + row * x.row_stride, layer, y + row * Outputs, epilogue,
                                                        row, step);
    }
  } else {
    dense<Layout, Inputs, Outputs>(Rows, x, layer, y, epilogue, step);
  }
}

}  // namespace
}  // namespace sofie_runtime
