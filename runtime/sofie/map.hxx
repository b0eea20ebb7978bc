// The map and reduce primitives. Each size is a size_t or a fixed<>.
#pragma once

#include "layout.hxx"
#include "math.hxx"

namespace sofie_runtime {
namespace {

// Calls body(cursor) over the whole grid. The body stores its own result.
template <class Layout, class Rows, class Columns, class Body>
void map(Rows rows, Columns columns, const Body& body) {
  Layout::Isa::run([=]() SOFIE_INLINE {
    const Body local = body;  // A copy stays in registers; the original might be what a store changes.
    for (size_t row = 0, row_count = rows; row < row_count; ++row) Layout::walk_row(row, columns, local);
  });
}

struct Sum {
  static constexpr float neutral = 0.0f;
  template <class V>
  SOFIE_INLINE static V combine(const V& a, const V& b) {
    return a + b;
  }
};

struct Max {
  static constexpr float neutral = -infinity;
  template <class V>
  SOFIE_INLINE static V combine(const V& a, const V& b) {
    return maximum(a, b);
  }
};

template <class Reduction, class Layout, class Body>
SOFIE_INLINE inline void reduce_plain_row(size_t row, size_t columns, float* out, const Body& body) {
  using V = typename Layout::V;
  Floats<4> total(Reduction::neutral);
  const auto add_lanes = [&](const V& values, size_t count) SOFIE_INLINE {
    for (size_t i = 0; i < count; ++i) total = Reduction::combine(total, Floats<4>(values.lanes[i]));
  };
  V partial(Reduction::neutral);
  Layout::walk_row(row, columns, [&](auto at) SOFIE_INLINE {
    const V values = body(at);
    // Lane by lane is the order of the tiled layout, whatever the vector width.
    if (reproducible || at.count < V::width) {
      add_lanes(values, at.count);
    } else {
      partial = Reduction::combine(partial, values);
    }
  });
  if (!reproducible && columns >= V::width) add_lanes(partial, V::width);
  out[row] = total.lanes[0];
}

template <class Reduction, class Layout, class Body>
SOFIE_INLINE inline void reduce_tiled_row(size_t row, size_t columns, float* out, const Body& body) {
  using V = typename Layout::V;
  for (size_t event = 0; event < Layout::events; event += V::width) {
    V total(Reduction::neutral);
    for (size_t column = 0; column < columns; ++column) {
      total = Reduction::combine(total, body(typename Layout::Cursor{row, column, event}));
    }
    total.store(out + row * Layout::events + event);
  }
}

// Element offset + row of out is the reduction of body(cursor) over that row's columns.
template <class Layout, class Reduction, class Rows, class Columns, class Body>
void reduce(Rows rows, Columns columns, float* out, size_t offset, const Body& body) {
  float* const first = out + offset * Layout::events;
  Layout::Isa::run([=]() SOFIE_INLINE {
    const Body local = body;
    for (size_t row = 0, row_count = rows; row < row_count; ++row) {
      if constexpr (Layout::events == 1) {
        reduce_plain_row<Reduction, Layout>(row, columns, first, local);
      } else {
        reduce_tiled_row<Reduction, Layout>(row, columns, first, local);
      }
    }
  });
}

}  // namespace
}  // namespace sofie_runtime
