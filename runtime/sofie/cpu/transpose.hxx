// Copies a matrix with its axes swapped. A map would gather each vector lane by lane.
#pragma once

#include "sofie/cpu/product/matmul.hxx"

namespace sofie_runtime {
namespace {

// y[row][column] = x[column][row]
template <class Isa>
[[gnu::noinline]] void transpose(size_t rows, size_t columns, Matrix<const float> x, Matrix<float> y) {
  if (rows < 4 || columns < Isa::width) {
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        y.data[row * y.row_stride + column] = x.data[column * x.row_stride + row];
      }
    }
    return;
  }
  Isa::run([=]() SOFIE_INLINE {
    // A band is a cache line of x. At each edge, the last block overlaps the one before.
    constexpr size_t band = 16;
    const size_t last_row = rows - 4, last_column = columns - Isa::width, x_stride = x.row_stride;
    const float* const from = x.data;
    const Matrix<float> to = y;
    for (size_t top = 0; top < last_row + 4; top += band) {
      for (size_t left = 0; left < last_column + Isa::width; left += Isa::width) {
        const size_t column = smaller(left, last_column);
        const float* lines[Isa::width];
        SOFIE_UNROLL
        for (size_t i = 0; i < Isa::width; ++i) lines[i] = from + (column + i) * x_stride;
        for (size_t next = top; next < smaller(top + band, last_row + 4); next += 4) {
          const size_t row = smaller(next, last_row);
          store_transposed<Floats<Isa::width>>(lines, row, to.data + row * to.row_stride + column, to.row_stride);
        }
      }
    }
  });
}

}  // namespace
}  // namespace sofie_runtime
