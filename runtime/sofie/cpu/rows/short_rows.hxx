// Kernels for rows so short that work on one at a time would leave most lanes idle.
#pragma once

#include "sofie/cpu/map.hxx"

namespace sofie_runtime {
namespace {

// Lane i of the result combines the lanes of totals[i], or those of the last if i is beyond it.
template <class Reduction>
struct CombineEach {
  template <class V>
  SOFIE_INLINE void operator()(const V* totals, size_t last, V* result) const {
    const auto zipped = [](const V& a, const V& b)
                            SOFIE_INLINE { return Reduction::combine(zip_low(a, b), zip_high(a, b)); };
    // Each quad of lanes then holds a part of four results.
    float parts[V::width / 4][V::width];
    const float* rows[V::width] = {};
    SOFIE_UNROLL
    for (size_t i = 0; i < V::width; i += 4) {
      const auto total = [=](size_t row) SOFIE_INLINE { return totals[smaller(i + row, last)]; };
      zipped(zipped(total(0), total(2)), zipped(total(1), total(3))).store(parts[i / 4]);
      rows[i] = parts[i / 4];
    }
    V all, more;
    load_quads(all, rows, 0);
    SOFIE_UNROLL
    for (size_t quad = 4; quad < V::width; quad += 4) {
      load_quads(more, rows, quad);
      all = Reduction::combine(all, more);
    }
    *result = all;
  }
};

// As reduce_row, but each lane of `at` stands for a row. Their lanes are combined together, and share one epilogue.
template <class Layout, class Reduction, class Cursor, class Columns, class Body>
SOFIE_INLINE inline auto reduce_rows(Cursor at, Columns columns, const Body& body) {
  using V = typename Layout::V;
  V totals[V::width], result(0.0f);
  for (size_t i = 0; i < at.count; ++i) {
    const typename Layout::Cursor row{at.column + i, 0, 1};
    if constexpr (reproducible) {
      const float total = reduce_row<Layout, Reduction>(row, columns, body).lanes[0];
      result = where(less(V::load(lane_numbers), V(static_cast<float>(i))), result, V(total));
    } else {
      totals[i] = reduce_by_lane<Layout, Reduction>(row, columns, body);
    }
  }
  if constexpr (!reproducible) Layout::Isa::run(CombineEach<Reduction>{}, +totals, at.count - 1, &result);
  return result;
}

// Calls write(cursor, function(read(cursor))) over the grid. The rows are laid end to end for the function, so it
// works on full vectors. It must not depend on where it stands.
template <class Layout, size_t Columns, class Read, class Function, class Write>
void map_short_rows(size_t rows, Fixed<Columns> columns, const Read& read, const Function& function,
                    const Write& write) {
  using V = typename Layout::V;
  if constexpr (Columns >= V::width) {
    map<Layout>(rows, columns, [=](auto at) SOFIE_INLINE { write(at, function(at, read(at))); });
  } else {
    Layout::Isa::run([=]() SOFIE_INLINE {
      using Cursor = RowCursor<typename Layout::Isa, Fixed<Columns>>;
      constexpr size_t block = 64;
      const Read own_read = read;  // Copies stay in registers.
      const Function own_function = function;
      const Write own_write = write;
      alignas(V) float values[block * Columns + V::width];
      for (size_t first = 0, end = rows; first < end; first += block) {
        const size_t count = smaller(block, end - first);
        for (size_t i = 0; i < count; ++i) rounded(own_read(Cursor{first + i, 0, {}})).store(values + i * Columns);
        V(values[count * Columns - 1]).store(values + count * Columns);
        for (size_t i = 0; i < count * Columns; i += V::width) {
          own_function(Cursor{0, 0, {}}, V::load(values + i)).store(values + i);
        }
        for (size_t i = 0; i < count; ++i) own_write(Cursor{first + i, 0, {}}, V::load(values + i * Columns));
      }
    });
  }
}

}  // namespace
}  // namespace sofie_runtime
