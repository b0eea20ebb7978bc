// Eight lanes: AVX2 with FMA. simd/baseline.hxx says what each operation means.
#pragma once

#include "sofie/simd/baseline.hxx"

#if defined(__x86_64__)

namespace sofie_runtime {
namespace {

struct Avx2 {
  using Element = float;
  static constexpr size_t width = 8;
  static constexpr size_t tile_vectors = 2;
  static constexpr size_t accumulators = 12;

  template <class Kernel, class... Arguments>
  [[SOFIE_AVX2, gnu::noinline, gnu::flatten]] static void run(const Kernel& kernel, const Arguments&... arguments) {
    kernel(arguments...);
  }
};

[[SOFIE_AVX2]] inline void fill(Floats<8>& to, float x) { to.lanes = Floats<8>::Lanes{x, x, x, x, x, x, x, x}; }

[[SOFIE_AVX2]] inline void fill(Bits<8>& to, std::uint32_t value) { to.lanes = Bits<8>::Lanes{} + value; }

[[SOFIE_AVX2]] inline Floats<8> rounded(const Floats<8>& x) {
  auto lanes = x.lanes;
  asm("" : "+x"(lanes));
  return lanes;
}

[[SOFIE_AVX2]] inline Floats<8> multiply_add(const Floats<8>& a, const Floats<8>& b, const Floats<8>& c) {
#if __has_builtin(__builtin_elementwise_fma)
  return __builtin_elementwise_fma(a.lanes, b.lanes, c.lanes);
#else
  return __builtin_ia32_vfmaddps256(a.lanes, b.lanes, c.lanes);
#endif
}

[[SOFIE_AVX2]] inline Bits<8> less(const Floats<8>& a, const Floats<8>& b) {
  return reinterpret_cast<Bits<8>::Lanes>(a.lanes < b.lanes);
}

[[SOFIE_AVX2]] inline Bits<8> equal(const Floats<8>& a, const Floats<8>& b) {
  return reinterpret_cast<Bits<8>::Lanes>(a.lanes == b.lanes);
}

[[SOFIE_AVX2]] inline Floats<8> where(const Bits<8>& mask, const Floats<8>& yes, const Floats<8>& no) {
  return rounded(Floats<8>(__builtin_ia32_blendvps256(no.lanes, yes.lanes, from_bits(mask).lanes)));
}

[[SOFIE_AVX2]] inline Floats<8> at_least(const Floats<8>& x, const Floats<8>& low) {
  return __builtin_ia32_maxps256(low.lanes, x.lanes);
}

[[SOFIE_AVX2]] inline Floats<8> at_most(const Floats<8>& x, const Floats<8>& high) {
  return __builtin_ia32_minps256(high.lanes, x.lanes);
}

[[SOFIE_AVX2]] inline Floats<8> sqrt(const Floats<8>& x) {
#if __has_builtin(__builtin_elementwise_sqrt)
  return __builtin_elementwise_sqrt(x.lanes);
#else
  return __builtin_ia32_sqrtps256(x.lanes);
#endif
}

// The same bits as the function of simd/math.hxx.
constexpr int to_nearest_quietly = 8;
[[SOFIE_AVX2]] inline Floats<8> round(const Floats<8>& x) {
  return __builtin_ia32_roundps256(x.lanes, to_nearest_quietly);
}

[[SOFIE_AVX2]] inline Floats<4> low_half(const Floats<8>& x) { return __builtin_ia32_vextractf128_ps256(x.lanes, 0); }

[[SOFIE_AVX2]] inline Floats<4> high_half(const Floats<8>& x) { return __builtin_ia32_vextractf128_ps256(x.lanes, 1); }

[[SOFIE_AVX2]] inline void load_first(Floats<8>& to, const float* from, size_t count) {
  fill(to, from[count - 1]);
  if (__builtin_constant_p(count) && count == 1) return;
  using Ints = Vec<std::int32_t, 8>::Lanes;
  Ints in_use = Ints{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<std::int32_t>(count);
  asm("" : "+x"(in_use));  // Or GCC would blend, which is slower.
  const auto first = __builtin_ia32_maskloadps256(reinterpret_cast<const Floats<8>::Lanes*>(from), in_use);
  to.lanes =
      reinterpret_cast<Floats<8>::Lanes>(reinterpret_cast<Ints>(first) | (~in_use & reinterpret_cast<Ints>(to.lanes)));
}

[[SOFIE_AVX2]] inline void load_bytes_as_floats(Floats<8>& to, const std::uint8_t* from) {
  Vec<std::int32_t, 8>::Lanes widened;
  asm("vpmovzxbd {%1, %0|%0, %1}"
      : "=x"(widened)
      : "m"(*reinterpret_cast<const Vec<std::uint8_t, 8>::Unaligned*>(from)));
  to.lanes = __builtin_convertvector(widened, Floats<8>::Lanes);
}

// In pieces, because AMD CPUs take tens of cycles over a masked store.
[[SOFIE_AVX2]] inline void store_first(const Floats<8>& from, float* to, size_t count) {
  if (count < 4) return store_first(low_half(from), to, count);
  low_half(from).store(to);
  store_first(high_half(from), to + 4, count - 4);
}

[[SOFIE_AVX2]] inline float sum_of_lanes(const Floats<8>& x) { return sum_of_lanes(low_half(x) + high_half(x)); }

[[SOFIE_AVX2]] inline void load_quads(Floats<8>& to, const float* const* rows, size_t column) {
  const auto low = Floats<4>::load(rows[0] + column).lanes;
#ifdef __clang__
  const auto widened = __builtin_shufflevector(low, low, 0, 1, 2, 3, -1, -1, -1, -1);
#else
  const auto widened = __builtin_ia32_ps256_ps(low);
#endif
  to.lanes = __builtin_ia32_vinsertf128_ps256(widened, Floats<4>::load(rows[4] + column).lanes, 1);
}

[[SOFIE_AVX2]] inline Floats<8> zip_low(const Floats<8>& a, const Floats<8>& b) {
  return SOFIE_SHUFFLE(a, b, 0, 8, 1, 9, 4, 12, 5, 13);
}

[[SOFIE_AVX2]] inline Floats<8> zip_high(const Floats<8>& a, const Floats<8>& b) {
  return SOFIE_SHUFFLE(a, b, 2, 10, 3, 11, 6, 14, 7, 15);
}

}  // namespace
}  // namespace sofie_runtime

#endif
