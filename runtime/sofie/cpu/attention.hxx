// Attention for two vectors of queries at a time, with one query in each lane. Only their scores are ever in memory.
// A softmax then needs no sum across lanes, and the keys and values are read where they lie.
#pragma once

#include "sofie/core/memory.hxx"
#include "sofie/cpu/map.hxx"
#include "sofie/cpu/product/register_tile.hxx"

namespace sofie_runtime {
namespace {

struct Strided {
  Matrix<const float> rows;
  size_t column_stride;
};

// Some vectors of columns of c = a * b, of which the last has `last_count`. Spare rows of a tile repeat the last row.
template <class Isa, size_t Vectors, class Count>
struct ProductStrip {
  SOFIE_INLINE void operator()(size_t rows, size_t depth, Count last_count, Strided a, Matrix<const float> b,
                               Matrix<float> c) const {
    constexpr size_t tall = Vectors * 8 <= Isa::accumulators ? 8 : 4;
    const auto cursor = [&](size_t v) SOFIE_INLINE {
      return RowCursor<Isa, size_t>{0, v * Isa::width, v + 1 == Vectors ? size_t{last_count} : Isa::width};
    };
    for (size_t top = 0; top < rows; top += tall) {
      const float* lines[tall];
      SOFIE_UNROLL
      for (size_t r = 0; r < tall; ++r) lines[r] = a.rows.data + smaller(top + r, rows - 1) * a.rows.row_stride;
      RegisterTile<Isa, tall, Vectors> tile;
      tile.clear();
      tile.accumulate(
          depth, [&](size_t k, size_t r) SOFIE_INLINE { return lines[r][k * a.column_stride]; },
          [&](size_t k, size_t v) SOFIE_INLINE { return cursor(v).load(b.data, k * b.row_stride); });
      tile.for_each([&](size_t r, size_t v) SOFIE_INLINE {
        cursor(v).store(tile.sums[r][v], c.data, smaller(top + r, rows - 1) * c.row_stride);
      });
    }
  }
};

template <class Isa, class Columns>
void strided_product(size_t rows, Columns columns, size_t depth, Strided a, Matrix<const float> b, Matrix<float> c) {
  constexpr size_t width = Isa::width, known = value_if_fixed<Columns>;
  size_t column = 0;
  const auto strip = [&](auto vectors, auto last_count) {
    Isa::run(ProductStrip<Isa, decltype(vectors)::value, decltype(last_count)>{}, rows, depth, last_count, a,
             Matrix<const float>{b.data + column, b.row_stride}, Matrix<float>{c.data + column, c.row_stride});
    column += vectors * width;
  };
  if constexpr (known == 0 || known >= 2 * width) {
    while (column + 2 * width <= columns) strip(fixed<2>, fixed<width>);
  }
  if constexpr (known == 0 || known % (2 * width) >= width) {
    if (column + width <= columns) strip(fixed<1>, fixed<width>);
  }
  if constexpr (known == 0 || known % width != 0) {
    if (column < columns) strip(fixed<1>, columns - column);
  }
}

// A vector for each key or feature, with a query in each lane. It lies between those of the other half of its block.
template <class Isa>
struct AcrossLanes {
  static constexpr size_t width = Isa::width, stride = 2 * width;

  float* data;

  SOFIE_INLINE Floats<width> load(size_t i) const { return Floats<width>::load(data + i * stride); }
  SOFIE_INLINE void store(const Floats<width>& value, size_t i) const { value.store(data + i * stride); }

  // From a row for each query that `at` stands at. Spare lanes repeat the last.
  SOFIE_INLINE AcrossLanes filled(RowCursor<Isa, size_t> at, size_t length, Matrix<const float> rows) const {
    Isa::run(Transpose{}, at.count, length, rows.data + at.column * rows.row_stride, rows.row_stride, data);
    return *this;
  }

  // The room for the n-th further tensor of this length.
  SOFIE_INLINE AcrossLanes further(size_t n, size_t length) const { return {data + n * length * stride}; }

  struct Transpose {
    SOFIE_INLINE void operator()(size_t count, size_t length, const float* from, size_t row_stride, float* to) const {
      const float* lines[width];
      SOFIE_UNROLL
      for (size_t lane = 0; lane < width; ++lane) lines[lane] = from + smaller(lane, count - 1) * row_stride;
      if (length >= 4) {
        for (size_t next = 0; next < length; next += 4) {
          const size_t i = smaller(next, length - 4);
          store_transposed<Floats<width>>(lines, i, to + i * stride, stride);
        }
      } else {
        for (size_t i = 0; i < length * width; ++i) to[i / width * stride + i % width] = lines[i % width][i / width];
      }
    }
  };
};

// The query that each lane stands at, less `origin`. That is exact where it is near 0, and has the right sign
// elsewhere.
template <class Isa>
SOFIE_INLINE inline Floats<Isa::width> queries_beyond(RowCursor<Isa, size_t> at, size_t origin) {
  const auto first = static_cast<float>(static_cast<std::int64_t>(at.column - origin));
  return at_most(Floats<Isa::width>::load(lane_numbers), Floats<Isa::width>(static_cast<float>(at.count - 1))) + first;
}

// Serves one head after another.
template <class Isa>
class Attention {
 public:
  // Beside the scores there is room for some biases.
  Attention(size_t keys, size_t features, size_t biases)
      : keys_(keys), features_(features), room_({features * block, (1 + biases) * keys * block}) {}

  // weigh(at, keys, scores) turns the scores of a vector of queries into weights. The columns of `at` are the queries.
  template <class Columns, class Weigh>
  void run(size_t queries, Columns columns, Matrix<const float> q, Strided k, Matrix<const float> v, Matrix<float> y,
           const Weigh& weigh) const {
    float *const across = room_[0], *const scores = room_[1];
    for (size_t first = 0; first < queries; first += block) {
      const size_t count = smaller(block, queries - first), keys = keys_;
      const auto cursor = [=](size_t lane) {
        return RowCursor<Isa, size_t>{0, first + lane, smaller(width, count - lane)};
      };
      for (size_t lane = 0; lane < count; lane += width)
        AcrossLanes<Isa>{across + lane}.filled(cursor(lane), features_, q);
      if (count > width) {
        strided_product<Isa>(keys, fixed<block>, features_, k, {across, block}, {scores, block});
      } else {
        strided_product<Isa>(keys, fixed<width>, features_, k, {across, block}, {scores, block});
      }
      for (size_t lane = 0; lane < count; lane += width) {
        Isa::run([=, at = cursor(lane)]() SOFIE_INLINE {
          const Weigh local = weigh;
          local(at, keys, AcrossLanes<Isa>{scores + lane});
        });
      }
      strided_product<Isa>(count, columns, keys, {{scores, 1}, block}, v,
                           {y.data + first * y.row_stride, y.row_stride});
    }
  }

 private:
  static constexpr size_t width = Isa::width, block = AcrossLanes<Isa>::stride;

  size_t keys_, features_;
  Scratch<2, Strided> room_;
};

}  // namespace
}  // namespace sofie_runtime
