// Exact sums of products of small integers, several to a lane. The sums wrap round, and never saturate.
#pragma once

#include "sofie/simd/dispatch.hxx"

namespace sofie_runtime {
namespace {

// Each lane of a and b holds two int16, and the lane of the sum gains both products.
inline Bits<4> add_pairs(const Bits<4>& sum, const Bits<4>& a, const Bits<4>& b) {
#if defined(__x86_64__)
  using Halves = Vec<std::int16_t, 8>::Lanes;
  return sum.lanes + reinterpret_cast<Bits<4>::Lanes>(__builtin_ia32_pmaddwd128(reinterpret_cast<Halves>(a.lanes),
                                                                                reinterpret_cast<Halves>(b.lanes)));
#elif defined(__aarch64__)
  const auto first = [](const Bits<4>& x) { return vreinterpret_s16_u16(vmovn_u32(x.lanes)); };
  const auto second = [](const Bits<4>& x) { return vreinterpret_s16_u16(vshrn_n_u32(x.lanes, 16)); };
  const int32x4_t partial = vmlal_s16(vreinterpretq_s32_u32(sum.lanes), first(a), first(b));
  return Bits<4>::Lanes(vreinterpretq_u32_s32(vmlal_s16(partial, second(a), second(b))));
#else
  const auto second = [](const Bits<4>& x) { return reinterpret_cast<Vec<std::int32_t, 4>::Lanes>(x.lanes) >> 16; };
  return sum.lanes + reinterpret_cast<Bits<4>::Lanes>(second(a << 16) * second(b << 16) + second(a) * second(b));
#endif
}

#if defined(__x86_64__)

[[SOFIE_AVX2]] inline Bits<8> add_pairs(const Bits<8>& sum, const Bits<8>& a, const Bits<8>& b) {
  Bits<8>::Lanes total = sum.lanes, products;
  asm("vpmaddwd {%3, %2, %1|%1, %2, %3}\n\tvpaddd {%1, %0, %0|%0, %0, %1}"
      : "+x"(total), "=x"(products)
      : "x"(a.lanes), "x"(b.lanes));
  return total;
}

[[SOFIE_AVX512]] inline Bits<16> add_pairs(const Bits<16>& sum, const Bits<16>& a, const Bits<16>& b) {
  Bits<16>::Lanes total = sum.lanes, products;
  asm("vpmaddwd {%3, %2, %1|%1, %2, %3}\n\tvpaddd {%1, %0, %0|%0, %0, %1}"
      : "+v"(total), "=v"(products)
      : "v"(a.lanes), "v"(b.lanes));
  return total;
}

// Each lane of a holds four uint8, and each of b four int8. Only for a CPU with VNNI.
// As assembly it needs no target of its own, so the code around it is that of every other CPU with AVX-512.
[[SOFIE_AVX512]] inline Bits<16> add_quads(const Bits<16>& sum, const Bits<16>& a, const Bits<16>& b) {
  Bits<16>::Lanes total = sum.lanes;
  asm("vpdpbusd {%2, %1, %0|%0, %1, %2}" : "+v"(total) : "v"(a.lanes), "v"(b.lanes));
  return total;
}

#endif

inline bool has_vnni([[maybe_unused]] Level level) {
#if defined(__x86_64__)
  constexpr unsigned avx512_vnni = 1u << 11;
  if (level == Level::avx512) return has_all(cpuid(7).ecx, avx512_vnni);
#endif
  return false;
}

}  // namespace
}  // namespace sofie_runtime
