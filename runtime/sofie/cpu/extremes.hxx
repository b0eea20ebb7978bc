// The largest and the smallest element of a whole tensor, in one pass.
#pragma once

#include "sofie/cpu/kernel_helpers.hxx"
#include "sofie/simd/integers.hxx"

namespace sofie_runtime {
namespace {

// Both are NaN if any element is. Floats are compared by their bits, as integers. That is quicker, and it puts -0 below
// 0, so that no order of the elements changes the result.
template <class Isa>
void extremes(size_t count, const float* x, float* highest_and_lowest) {
  Isa::run([=]() SOFIE_INLINE {
    using V = Bits<Isa::width>;
    constexpr std::uint32_t sign = 0x80000000, ones = ~0u, infinite = 0x7f800000;
    // Flipping the sign puts the positive floats on top. Flipping every bit finds the one that is nearest to zero.
    constexpr std::uint32_t flips[] = {0, sign, ones};
    V lanes[] = {V(0u), V(0u), V(0u)};
    for_each_vector<Isa>(count, [&](auto at) SOFIE_INLINE {
      const V bits = to_bits(at.load(x));
      SOFIE_UNROLL
      for (size_t i = 0; i < 3; ++i) lanes[i] = larger_lanes(lanes[i], V(bits.lanes ^ V(flips[i]).lanes));
    });
    std::uint32_t tops[3];
    SOFIE_UNROLL
    for (size_t i = 0; i < 3; ++i) {
      const V all = to_bits(rounded(from_bits(lanes[i])));
      std::uint32_t top = 0;
      for (size_t lane = 0; lane < V::width; ++lane) top = top < all.lanes[lane] ? all.lanes[lane] : top;
      tops[i] = top ^ flips[i];
    }
    const auto [negative, positive, nearest] = tops;
    std::uint32_t result[] = {positive & sign ? nearest : positive, negative & sign ? negative : nearest};
    if (count == 0) result[0] = sign | infinite, result[1] = infinite;
    if ((positive & ~sign) > infinite) result[0] = result[1] = positive;
    if ((negative & ~sign) > infinite) result[0] = result[1] = negative;
    std::memcpy(highest_and_lowest, result, sizeof result);
  });
}

}  // namespace
}  // namespace sofie_runtime
