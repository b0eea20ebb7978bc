// The two ways in which a tensor lies in memory. Generated expressions reach tensors only through a cursor,
// so the same text serves both.
//
// A kernel walks a grid of rows and columns. At each stop, cursor.load(tensor, offset, stride) reads the
// elements offset + stride * column, and store writes them. shared is load for a tensor that all events share.
#pragma once

#include "dispatch.hxx"

namespace sofie_runtime {
namespace {

// Row-major, as the caller sees tensors. A vector holds adjacent columns.
template <class InstructionSet>
struct Plain {
  using Isa = InstructionSet;
  using V = Floats<Isa::width>;
  static constexpr size_t events = 1;

  struct Cursor {
    size_t row, column;
    size_t count;  // of lanes in use

    SOFIE_INLINE static V splat(float value) { return V(value); }

    SOFIE_INLINE V load(const float* tensor, size_t offset = 0, size_t stride = 1) const {
      const float* from = tensor + offset + stride * column;
      if (stride == 0) return V(*from);
      if (stride == 1 && count == V::width) return V::load(from);
      V result(0.0f);
      if (stride == 1) {
        load_first(result, from, count);
      } else {
        for (size_t i = 0; i < count; ++i) result.lanes[i] = from[i * stride];
      }
      return result;
    }

    SOFIE_INLINE V shared(const float* tensor, size_t offset = 0, size_t stride = 1) const {
      return load(tensor, offset, stride);
    }

    SOFIE_INLINE void store(const V& value, float* tensor, size_t offset = 0, size_t stride = 1) const {
      float* to = tensor + offset + stride * column;
      if (stride != 1) {
        for (size_t i = 0; i < count; ++i) to[i * stride] = value.lanes[i];
      } else if (count == V::width) {
        value.store(to);
      } else {
        store_first(value, to, count);
      }
    }
  };

  template <class Visit>
  SOFIE_INLINE static void walk_row(size_t row, size_t columns, const Visit& visit) {
    for (size_t column = 0; column < columns; column += V::width) {
      visit(Cursor{row, column, smaller(V::width, columns - column)});
    }
  }
};

// Several events side by side: each element of an event's tensor is followed by the same one of the next event.
// A vector holds one column of adjacent events, so no layer width leaves lanes idle.
template <class InstructionSet, size_t Vectors>
struct Tiled {
  using Isa = InstructionSet;
  using V = Floats<Isa::width>;
  static constexpr size_t vectors = Vectors;
  static constexpr size_t events = Vectors * V::width;

  struct Cursor {
    size_t row, column;
    size_t event;  // in the first lane

    SOFIE_INLINE static V splat(float value) { return V(value); }

    SOFIE_INLINE V load(const float* tensor, size_t offset = 0, size_t stride = 1) const {
      return V::load(tensor + (offset + stride * column) * events + event);
    }

    SOFIE_INLINE V shared(const float* tensor, size_t offset = 0, size_t stride = 1) const {
      return V(tensor[offset + stride * column]);
    }

    SOFIE_INLINE void store(const V& value, float* tensor, size_t offset = 0, size_t stride = 1) const {
      value.store(tensor + (offset + stride * column) * events + event);
    }
  };

  template <class Visit>
  SOFIE_INLINE static void walk_row(size_t row, size_t columns, const Visit& visit) {
    for (size_t column = 0; column < columns; ++column) {
      for (size_t event = 0; event < events; event += V::width) visit(Cursor{row, column, event});
    }
  }
};

}  // namespace
}  // namespace sofie_runtime
