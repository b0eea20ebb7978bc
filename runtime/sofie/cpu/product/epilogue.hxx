// What becomes of a product's sums: an epilogue is called with a cursor and the sums at it.
#pragma once

#include "sofie/cpu/map.hxx"

namespace sofie_runtime {
namespace {

struct Unchanged {
  template <class Cursor, class V>
  SOFIE_INLINE V operator()(Cursor, const V& sum) const {
    return sum;
  }
};
constexpr Unchanged unchanged{};

struct Relu {
  template <class Cursor, class V>
  SOFIE_INLINE V operator()(Cursor, const V& sum) const {
    return at_least(sum, V(0.0f));
  }
};
constexpr Relu then_relu{};

// Either of those two, chosen at run time by a kernel that layers share.
struct Floor {
  float floor;

  template <class Cursor, class V>
  SOFIE_INLINE V operator()(Cursor, const V& sum) const {
    return at_least(sum, V(floor));
  }
};

template <class Epilogue>
constexpr bool is_floor = std::is_same_v<Epilogue, Unchanged> || std::is_same_v<Epilogue, Relu>;

// An epilogue that reads no tensor need not know where it is, so one kernel serves every shape and layout.
template <class Isa, class Epilogue>
void activate(float* y, size_t count, const Epilogue& epilogue) {
  map<Plain<Isa>>(fixed<1>, count, [=](auto at) SOFIE_INLINE { at.store(epilogue(at, at.load(y)), y); });
}

// Any other epilogue follows such a kernel, over the rows from `first` to `end` while they are still in the cache.
template <class Layout, size_t Columns, class Epilogue>
void finish_rows(float* y, size_t first, size_t end, const Epilogue& epilogue) {
  if constexpr (std::is_empty_v<Epilogue>) {
    activate<typename Layout::Isa>(y + first * Columns, (end - first) * Columns * Layout::events, epilogue);
  } else {
    map<Layout>(end - first, fixed<Columns>, [=](auto at) SOFIE_INLINE {
      at.row += first;
      at.store(epilogue(at, at.load(y, at.row * Columns)), y, at.row * Columns);
    });
  }
}

}  // namespace
}  // namespace sofie_runtime
