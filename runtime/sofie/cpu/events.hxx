// Takes events through a chain of layers a few at a time, so that all between the layers stays in the L1 cache.
#pragma once

#include "sofie/cpu/layout.hxx"

namespace sofie_runtime {
namespace {

// How a chain may take its events. Each way needs its own packing of the weights.
enum class Strategy { single, tiles, both };

// One event, read and written where the caller has it.
template <class Isa>
struct OneEvent {
  using Layout = Plain<Isa>;
  size_t index;

  template <size_t Width>
  const float* fetch(const float* tensor, float*) const {
    return tensor + index * Width;
  }

  template <size_t Width>
  float* destination(float* tensor, float*) const {
    return tensor + index * Width;
  }

  template <size_t Width>
  void deliver(const float*, float*) const {}
};

// Up to Layout::events events, transposed on the way in and out.
template <class Isa, size_t Vectors>
struct EventTile {
  using Layout = Tiled<Isa, Vectors>;
  size_t first, count;

  template <size_t Width>
  const float* fetch(const float* tensor, float* tile) const {
    Isa::run([tensor, tile, *this]() SOFIE_INLINE {
      for (size_t event = 0; event < Layout::events; event += Isa::width) {
        // Spare lanes repeat the last event.
        const float* rows[Isa::width];
        SOFIE_UNROLL
        for (size_t i = 0; i < Isa::width; ++i) rows[i] = tensor + (first + smaller(event + i, count - 1)) * Width;
        transpose<Width>(rows, tile + event);
      }
    });
    return tile;
  }

  template <size_t Width>
  float* destination(float*, float* tile) const {
    return tile;
  }

  template <size_t Width>
  void deliver(const float* tile, float* tensor) const {
    for (size_t event = 0; event < count; ++event) {
      float* row = tensor + (first + event) * Width;
      for (size_t column = 0; column != Width; ++column) row[column] = tile[column * Layout::events + event];
    }
  }

 private:
  template <size_t Width>
  SOFIE_INLINE static void transpose(const float* const* rows, float* tile) {
    if constexpr (Width < 4) {
      for (size_t column = 0; column != Width; ++column) {
        for (size_t i = 0; i < Isa::width; ++i) tile[column * Layout::events + i] = rows[i][column];
      }
    } else {
      for (size_t next = 0; next < Width; next += 4) {
        const size_t column = smaller(next, Width - 4);  // The last four columns overlap the ones before.
        store_transposed<typename Layout::V>(rows, column, tile + column * Layout::events, Layout::events);
      }
    }
  }
};

// How many events are in flight at once, which scales a chain's scratch memory.
template <class Isa>
constexpr size_t events_in_flight(Strategy strategy) {
  return strategy == Strategy::single ? 1 : Isa::tile_vectors * Isa::width;
}

// Calls chain(events) with wide tiles, then narrow ones, then single events, until all are done.
template <class Isa, Strategy strategy, class Chain>
void for_each_event(size_t count, const Chain& chain) {
  size_t done = 0;
  if constexpr (strategy != Strategy::single) {
    constexpr size_t wide = events_in_flight<Isa>(strategy), narrow = Isa::width;
    // A narrow tile costs the same however empty it is: a little more than four single events, or eight on AVX-512.
    constexpr size_t fewest = strategy == Strategy::both ? larger(4, narrow / 2) + 1 : 1;
    for (; done + (wide - narrow) < count; done += wide) {
      chain(EventTile<Isa, Isa::tile_vectors>{done, smaller(wide, count - done)});
    }
    if constexpr (fewest <= narrow) {
      for (; done + fewest <= count; done += narrow) chain(EventTile<Isa, 1>{done, smaller(narrow, count - done)});
    }
  }
  if constexpr (strategy != Strategy::tiles) {
    for (; done < count; ++done) chain(OneEvent<Isa>{done});
  }
}

}  // namespace
}  // namespace sofie_runtime
