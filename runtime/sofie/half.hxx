// 16-bit floats. They travel and are computed as float32, and each node rounds its result to their precision.
#pragma once

#include "math.hxx"
#include "weights_file.hxx"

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

// The stored halves are read into the front of the floats, and spread out from the back.
template <class Widen>
void read_halves(const WeightsFile& file, float* to, std::string_view name, std::initializer_list<size_t> shape,
                 const char* type, const Widen& widen) {
  for (size_t i = file.read_bytes(to, name, shape, type, 2); i-- > 0;) {
    std::uint16_t half;
    std::memcpy(&half, reinterpret_cast<const char*>(to) + 2 * i, sizeof half);
    to[i] = widen(Bits<4>(half)).lanes[0];
  }
}

inline void read_bfloat16(const WeightsFile& file, float* to, std::string_view name,
                          std::initializer_list<size_t> shape) {
  read_halves(file, to, name, shape, "BF16", [](const Bits<4>& half) { return from_bits(half << 16); });
}

inline void read_float16(const WeightsFile& file, float* to, std::string_view name,
                         std::initializer_list<size_t> shape) {
  read_halves(file, to, name, shape, "F16", [](const Bits<4>& half) {
    const Bits<4> moved = (half & Bits<4>(0x7fff)) << 13;
    const std::uint32_t exponent = half.lanes[0] & 0x7c00;
    // The two exponents' biases differ by 112. The highest exponent stays the highest, for infinity and NaN.
    const Floats<4> size = exponent == 0 ? Floats<4>(static_cast<float>(half.lanes[0] & 0x3ff) * 0x1p-24f)
                                         : from_bits(moved + Bits<4>((exponent == 0x7c00 ? 224u : 112u) << 23));
    return copy_sign(size, from_bits(half << 16));
  });
}

}  // namespace
}  // namespace sofie_runtime
