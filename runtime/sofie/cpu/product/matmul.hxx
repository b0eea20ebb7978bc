// c = epilogue(a * b) for operands that cannot be packed ahead of time. All three are row-major.
#pragma once

#include "sofie/cpu/product/epilogue.hxx"
#include "sofie/cpu/product/register_tile.hxx"

namespace sofie_runtime {
namespace {

template <class Layout, size_t Rows, size_t Vectors, class Epilogue>
SOFIE_INLINE inline void matmul_tile(size_t row, size_t column, size_t last_count, size_t depth, Matrix<const float> a,
                                     Matrix<const float> b, Matrix<float> c, const Epilogue& epilogue) {
  using V = typename Layout::V;
  const auto cursor = [&](size_t r, size_t v) SOFIE_INLINE {
    return typename Layout::Cursor{row + r, column + v * V::width, v + 1 == Vectors ? last_count : V::width};
  };
  RegisterTile<typename Layout::Isa, Rows, Vectors> tile;
  tile.clear();
  tile.accumulate(
      depth, [&](size_t k, size_t r) SOFIE_INLINE { return a.data[(row + r) * a.row_stride + k]; },
      [&](size_t k, size_t v) SOFIE_INLINE { return cursor(0, v).load(b.data, k * b.row_stride); });
  // Through memory, so that the epilogue is compiled once and not for each register.
  V sums[Rows * Vectors];
  tile.for_each([&](size_t r, size_t v) SOFIE_INLINE { sums[r * Vectors + v] = tile.sums[r][v]; });
  for (size_t i = 0; i < Rows * Vectors; ++i) {
    const auto at = cursor(i / Vectors, i % Vectors);
    at.store(epilogue(at, sums[i]), c.data, at.row * c.row_stride);
  }
}

template <class Layout, class Rows, class Columns, class Depth, class Epilogue = Unchanged>
void matmul(Rows rows, Columns columns, Depth depth, Matrix<const float> a, Matrix<const float> b, Matrix<float> c,
            const Epilogue& epilogue = {}) {
  Layout::Isa::run([=]() SOFIE_INLINE {
    constexpr size_t width = Layout::V::width, tall = 4;
    const Epilogue local = epilogue;
    const size_t row_count = rows, column_count = columns;
    // A strip of b stays in the cache while all the rows of a pass over it.
    const auto strip = [&](auto vectors, size_t column, size_t last_count) SOFIE_INLINE {
      constexpr size_t wide = decltype(vectors)::value;
      const size_t whole = row_count - row_count % tall;
      for (size_t row = 0; row < whole; row += tall) {
        matmul_tile<Layout, tall, wide>(row, column, last_count, depth, a, b, c, local);
      }
      for (size_t row = whole; row < row_count; ++row) {
        matmul_tile<Layout, 1, wide>(row, column, last_count, depth, a, b, c, local);
      }
    };
    size_t column = 0;
    for (; column + 2 * width <= column_count; column += 2 * width) strip(fixed<2>, column, width);
    for (; column < column_count; column += width) strip(fixed<1>, column, smaller(width, column_count - column));
  });
}

}  // namespace
}  // namespace sofie_runtime
