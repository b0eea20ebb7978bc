// 16-bit floats. They travel and are computed as float32, and each node rounds its result to their precision.
#pragma once

#include "sofie/simd/math.hxx"

namespace sofie_runtime {
namespace {

template <class V>
SOFIE_INLINE inline V round_to_bfloat16(const V& x) {
  using B = Bits<V::width>;
  const B bits = to_bits(x);
  // Just under half a unit, and the last bit that stays, so that a tie goes to the even side.
  const B nearest = (bits + B(0x7fff) + ((bits >> 16) & B(1))) & B(0xffff0000);
  return where(equal(x, x), from_bits(nearest), x);
}

template <class V>
SOFIE_INLINE inline V round_to_float16(const V& x) {
  const V power = from_bits(to_bits(x) & Bits<V::width>(0x7f800000));
  // Adding this leaves eleven significant bits, or fewer below the smallest normal float16.
  const V shift = at_most(at_least(power, V(0x1p-14f)), V(0x1p16f)) * 0x1p13f;
  const V nearest = (abs(x) + shift) - shift;
  return where(equal(x, x), copy_sign(where(less(V(65504.0f), nearest), V(infinity), nearest), x), x);
}

}  // namespace
}  // namespace sofie_runtime
