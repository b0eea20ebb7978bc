// ArgMax and ArgMin in one pass. The Reduction is Max or Min. A NaN beats every number, and the first of equals wins.
#pragma once

#include "sofie/cpu/map.hxx"
#include "sofie/cpu/scalar.hxx"

namespace sofie_runtime {
namespace {

// In each lane, the extreme so far and where it was. A float holds a place exactly up to 2^24.
template <class Reduction, class V>
struct Leaders {
  V values, places;

  SOFIE_INLINE void meet(const V& rivals, const V& at) {
    const auto is_beaten = std::is_same_v<Reduction, Max> ? less(values, rivals) : less(rivals, values);
    const auto changes = is_beaten | (equal(values, values) & bit_not(equal(rivals, rivals)));
    values = where(changes, rivals, values);
    places = where(changes, at, places);
  }
};

// Each lane of `at` finds a result of its own among term(k), for 0 < depth <= 2^24.
template <class Reduction, class Cursor, class Term>
SOFIE_INLINE inline void store_places(Cursor at, size_t depth, const Term& term, std::int64_t* y) {
  using V = typename Cursor::V;
  Leaders<Reduction, V> leaders{V(Reduction::neutral), V(0.0f)};
  V place(0.0f);
  for (size_t k = 0; k < depth; ++k, place = place + 1.0f) leaders.meet(term(k), place);
  const V places = rounded(leaders.places);
  for (size_t i = 0; i < at.count; ++i) y[at.column + i] = static_cast<std::int32_t>(places.lanes[i]);
}

// The lanes share the floats of one row. An empty row gives the highest int64, as the graph's own formula does.
template <class Isa, class Reduction>
[[gnu::noinline]] std::int64_t place_in_row(const float* row, size_t count) {
  std::int64_t found = INT64_MAX;
  Isa::run([row, count, &found]() SOFIE_INLINE {
    using V = Floats<Isa::width>;
    constexpr size_t block = 4096;
    float best = 0;
    for (size_t first = 0; first < count; first += block) {
      const size_t length = smaller(block, count - first);
      // The extreme comes first, as it needs fewer steps that wait for each other. The block is still in the cache.
      V totals(Reduction::neutral);
      Plain<Isa>::walk_row(0, length,
                           [&](auto at) SOFIE_INLINE { totals = Reduction::combine(totals, at.load(row, first)); });
      const float extreme = combine_lanes<Reduction>(rounded(totals));
      const bool is_nan = extreme != extreme;
      if (first != 0 && !is_nan && !(std::is_same_v<Reduction, Max> ? best < extreme : extreme < best)) continue;

      V places(infinity), place = V::load(lane_numbers);
      Plain<Isa>::walk_row(0, length, [&](auto at) SOFIE_INLINE {
        const V values = at.load(row, first);
        places = at_most(places, where(equal(values, V(extreme)) | bit_not(equal(values, values)), place, V(infinity)));
        place = place + static_cast<float>(V::width);
      });
      best = extreme;
      found = static_cast<std::int64_t>(first) + static_cast<std::int32_t>(combine_lanes<Min>(rounded(places)));
      if (is_nan) return;
    }
  });
  return found;
}

}  // namespace
}  // namespace sofie_runtime
