// What a user's own operators need on the CPU.
#pragma once

#include "sofie/simd/vec.hxx"

namespace sofie_runtime {
namespace {

// Applies a function of floats to vectors.
template <class Formula, size_t W, class... Others>
SOFIE_INLINE inline Floats<W> each_lane(Formula formula, const Floats<W>& first, const Others&... others) {
  Floats<W> result = first;
  for (size_t i = 0; i < W; ++i) result.lanes[i] = formula(first.lanes[i], others.lanes[i]...);
  return result;
}

// Takes one of a function's outputs from the memory that they share.
template <class T>
void copy_part(size_t start, size_t count, const std::uint64_t* together, T* part) {
  if (count > 0) std::memcpy(part, together + start, count * sizeof(T));
}

}  // namespace
}  // namespace sofie_runtime
