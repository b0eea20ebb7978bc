// A mask as an integer, with a bit for each lane. The first lane has the lowest.
#pragma once

#include "sofie/simd/dispatch.hxx"

namespace sofie_runtime {
namespace {

inline unsigned lane_bits(const Bits<4>& mask) {
#if defined(__x86_64__)
  return static_cast<unsigned>(__builtin_ia32_movmskps(from_bits(mask).lanes));
#else
  const auto bits = mask.lanes & Bits<4>::Lanes{1, 2, 4, 8};
  return bits[0] + bits[1] + bits[2] + bits[3];
#endif
}

#if defined(__x86_64__)

[[SOFIE_AVX2]] inline unsigned lane_bits(const Bits<8>& mask) {
  return static_cast<unsigned>(__builtin_ia32_movmskps256(from_bits(mask).lanes));
}

[[SOFIE_AVX512]] inline unsigned lane_bits(const Bits<16>& mask) {
  return __builtin_ia32_cvtd2mask512(reinterpret_cast<Vec<int, 16>::Lanes>(mask.lanes));
}

#endif

}  // namespace
}  // namespace sofie_runtime
