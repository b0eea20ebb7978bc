// Eight lanes: AVX2 with FMA. simd/baseline.hxx says what each operation means.
#pragma once

#include "sofie/simd/baseline.hxx"

#if defined(__x86_64__)

namespace sofie_runtime {
namespace {

struct Avx2 {
  static constexpr size_t width = 8;
  static constexpr size_t tile_vectors = 2;
  static constexpr size_t accumulators = 12;

  template <class Kernel>
  [[SOFIE_AVX2, gnu::noinline, gnu::flatten]] static void run(const Kernel& kernel) {
    kernel();
  }
};

[[SOFIE_AVX2]] inline void fill(Floats<8>& to, float value) { to.lanes = _mm256_set1_ps(value); }

[[SOFIE_AVX2]] inline void fill(Bits<8>& to, std::uint32_t value) { to.lanes = Bits<8>::Lanes{} + value; }

[[SOFIE_AVX2]] inline Floats<8> rounded(const Floats<8>& x) {
  auto lanes = x.lanes;
  asm("" : "+x"(lanes));
  return lanes;
}

[[SOFIE_AVX2]] inline Floats<8> multiply_add(const Floats<8>& a, const Floats<8>& b, const Floats<8>& c) {
  return _mm256_fmadd_ps(a.lanes, b.lanes, c.lanes);
}

[[SOFIE_AVX2]] inline Bits<8> less(const Floats<8>& a, const Floats<8>& b) {
  return reinterpret_cast<Bits<8>::Lanes>(a.lanes < b.lanes);
}

[[SOFIE_AVX2]] inline Bits<8> equal(const Floats<8>& a, const Floats<8>& b) {
  return reinterpret_cast<Bits<8>::Lanes>(a.lanes == b.lanes);
}

[[SOFIE_AVX2]] inline Floats<8> where(const Bits<8>& mask, const Floats<8>& yes, const Floats<8>& no) {
  return rounded(Floats<8>(_mm256_blendv_ps(no.lanes, yes.lanes, from_bits(mask).lanes)));
}

[[SOFIE_AVX2]] inline Floats<8> at_least(const Floats<8>& x, const Floats<8>& low) {
  return _mm256_max_ps(low.lanes, x.lanes);
}

[[SOFIE_AVX2]] inline Floats<8> at_most(const Floats<8>& x, const Floats<8>& high) {
  return _mm256_min_ps(high.lanes, x.lanes);
}

[[SOFIE_AVX2]] inline Floats<8> sqrt(const Floats<8>& x) { return _mm256_sqrt_ps(x.lanes); }

[[SOFIE_AVX2]] inline Floats<4> low_half(const Floats<8>& x) { return _mm256_castps256_ps128(x.lanes); }

[[SOFIE_AVX2]] inline Floats<4> high_half(const Floats<8>& x) { return _mm256_extractf128_ps(x.lanes, 1); }

[[SOFIE_AVX2]] inline void load_first(Floats<8>& to, const float* from, size_t count) {
  const __m256i lane = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
  const __m256i in_use = _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)), lane);
  const __m256 last = _mm256_set1_ps(from[count - 1]);
  to.lanes = __builtin_constant_p(count) && count == 1
                 ? last
                 : _mm256_or_ps(_mm256_maskload_ps(from, in_use), _mm256_andnot_ps(_mm256_castsi256_ps(in_use), last));
}

[[SOFIE_AVX2]] inline void load_bytes_as_floats(Floats<8>& to, const std::uint8_t* from) {
  to.lanes = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}

// In pieces, because AMD CPUs take tens of cycles over a masked store.
[[SOFIE_AVX2]] inline void store_first(const Floats<8>& from, float* to, size_t count) {
  if (count < 4) return store_first(low_half(from), to, count);
  low_half(from).store(to);
  store_first(high_half(from), to + 4, count - 4);
}

[[SOFIE_AVX2]] inline float sum_of_lanes(const Floats<8>& x) { return sum_of_lanes(low_half(x) + high_half(x)); }

[[SOFIE_AVX2]] inline void load_quads(Floats<8>& to, const float* const* rows, size_t column) {
  const __m256 low = _mm256_castps128_ps256(_mm_loadu_ps(rows[0] + column));
  to.lanes = _mm256_insertf128_ps(low, _mm_loadu_ps(rows[4] + column), 1);
}

[[SOFIE_AVX2]] inline Floats<8> zip_low(const Floats<8>& a, const Floats<8>& b) {
  return _mm256_unpacklo_ps(a.lanes, b.lanes);
}

[[SOFIE_AVX2]] inline Floats<8> zip_high(const Floats<8>& a, const Floats<8>& b) {
  return _mm256_unpackhi_ps(a.lanes, b.lanes);
}

}  // namespace
}  // namespace sofie_runtime

#endif
