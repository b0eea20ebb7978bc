// The map and reduce primitives. Each size is a size_t or a fixed<>.
#pragma once

#include "sofie/cpu/layout.hxx"
#include "sofie/simd/math.hxx"

namespace sofie_runtime {
namespace {

template <class Layout>
struct WalkGrid {
  template <class Rows, class Columns, class Body>
  SOFIE_INLINE void operator()(Rows rows, Columns columns, const Body& body) const {
    const Body local = body;  // A copy stays in registers; the original might be what a store changes.
    for (size_t row = 0, row_count = rows; row < row_count; ++row) Layout::walk_row(row, columns, local);
  }
};

// Calls body(cursor) over the whole grid. The body stores its own result.
template <class Layout, class Rows, class Columns, class Body>
void map(Rows rows, Columns columns, const Body& body) {
  Layout::Isa::run(WalkGrid<Layout>{}, rows, columns, body);
}

struct Sum {
  static constexpr float neutral = 0.0f;
  template <class V>
  SOFIE_INLINE static V combine(const V& a, const V& b) {
    return a + b;
  }
};

struct Prod {
  static constexpr float neutral = 1.0f;
  template <class V>
  SOFIE_INLINE static V combine(const V& a, const V& b) {
    return a * b;
  }
};

struct Max {
  static constexpr float neutral = -infinity;
  template <class V>
  SOFIE_INLINE static V combine(const V& a, const V& b) {
    return maximum(a, b);
  }
};

struct Min {
  static constexpr float neutral = infinity;
  template <class V>
  SOFIE_INLINE static V combine(const V& a, const V& b) {
    return minimum(a, b);
  }
};

template <class Reduction, size_t Width>
SOFIE_INLINE inline float combine_lanes(const Floats<Width>& x) {
  Floats<4> quads[Width / 4];
  std::memcpy(static_cast<void*>(quads), &x, sizeof quads);
  Floats<4> total = quads[0];
  SOFIE_UNROLL
  for (size_t i = 1; i < Width / 4; ++i) total = Reduction::combine(total, quads[i]);
  total = Reduction::combine(zip_low(total, total), zip_high(total, total));
  return rounded(Reduction::combine(zip_low(total, total), zip_high(total, total))).lanes[0];
}

// For a row-major layout: each lane has the reduction of some columns of the row at which `at` stands.
template <class Layout, class Reduction, class Cursor, class Columns, class Body>
SOFIE_INLINE inline auto reduce_by_lane(Cursor at, Columns columns, const Body& body) {
  typename Layout::V total(Reduction::neutral);
  Layout::walk_row(at.row, columns, [&](auto inner) SOFIE_INLINE {
    total = Reduction::combine(total, inner.in_use_or(body(inner), Reduction::neutral));
  });
  return rounded(total);  // A copy, so that the total itself stays in a register.
}

// The reduction of body(cursor) over `columns` columns of the row at which `at` stands.
template <class Layout, class Reduction, class Cursor, class Columns, class Body>
SOFIE_INLINE inline auto reduce_row(Cursor at, Columns columns, const Body& body) {
  using V = typename Layout::V;
  V total(Reduction::neutral);
  if constexpr (Layout::events > 1) {
    for (at.column = 0; at.column < columns; ++at.column) total = Reduction::combine(total, body(at));
    return total;
  } else if constexpr (reproducible) {
    // Lane by lane is the order of the tiled layout, whatever the vector width.
    Layout::walk_row(at.row, columns, [&](auto inner) SOFIE_INLINE {
      const V values = rounded(body(inner));
      for (size_t i = 0; i < inner.count; ++i) total = Reduction::combine(total, V(values.lanes[i]));
    });
    return total;
  } else {
    return V(combine_lanes<Reduction>(reduce_by_lane<Layout, Reduction>(at, columns, body)));
  }
}

}  // namespace
}  // namespace sofie_runtime
