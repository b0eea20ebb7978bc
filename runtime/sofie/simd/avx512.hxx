// Sixteen lanes: AVX-512 F, DQ, BW and VL. simd/baseline.hxx says what each operation means.
#pragma once

#include "sofie/simd/avx2.hxx"

#if defined(__x86_64__)

namespace sofie_runtime {
namespace {

struct Avx512 {
  static constexpr size_t width = 16;
  static constexpr size_t tile_vectors = 2;
  static constexpr size_t accumulators = 24;

  template <class Kernel>
  [[SOFIE_AVX512, gnu::noinline, gnu::flatten]] static void run(const Kernel& kernel) {
    kernel();
  }
};

// GCC 12 warns of an uninitialised value inside its own unmasked intrinsics. With this mask the code is the same.
constexpr __mmask16 all_lanes = 0xffff;

constexpr __mmask16 first_lanes(size_t count) { return static_cast<__mmask16>((1u << count) - 1); }

[[SOFIE_AVX512]] inline void fill(Floats<16>& to, float value) { to.lanes = _mm512_set1_ps(value); }

[[SOFIE_AVX512]] inline void fill(Bits<16>& to, std::uint32_t value) { to.lanes = Bits<16>::Lanes{} + value; }

[[SOFIE_AVX512]] inline Floats<16> rounded(const Floats<16>& x) {
  auto lanes = x.lanes;
  asm("" : "+v"(lanes));
  return lanes;
}

[[SOFIE_AVX512]] inline Floats<16> multiply_add(const Floats<16>& a, const Floats<16>& b, const Floats<16>& c) {
  return _mm512_fmadd_ps(a.lanes, b.lanes, c.lanes);
}

[[SOFIE_AVX512]] inline Bits<16> less(const Floats<16>& a, const Floats<16>& b) {
  return reinterpret_cast<Bits<16>::Lanes>(a.lanes < b.lanes);
}

[[SOFIE_AVX512]] inline Bits<16> equal(const Floats<16>& a, const Floats<16>& b) {
  return reinterpret_cast<Bits<16>::Lanes>(a.lanes == b.lanes);
}

[[SOFIE_AVX512]] inline Floats<16> where(const Bits<16>& mask, const Floats<16>& yes, const Floats<16>& no) {
  return rounded(Floats<16>(mask.lanes ? yes.lanes : no.lanes));
}

[[SOFIE_AVX512]] inline Floats<16> at_least(const Floats<16>& x, const Floats<16>& low) {
  return _mm512_maskz_max_ps(all_lanes, low.lanes, x.lanes);
}

[[SOFIE_AVX512]] inline Floats<16> at_most(const Floats<16>& x, const Floats<16>& high) {
  return _mm512_maskz_min_ps(all_lanes, high.lanes, x.lanes);
}

[[SOFIE_AVX512]] inline Floats<16> sqrt(const Floats<16>& x) { return _mm512_maskz_sqrt_ps(all_lanes, x.lanes); }

[[SOFIE_AVX512]] inline void load_first(Floats<16>& to, const float* from, size_t count) {
  to.lanes = _mm512_mask_loadu_ps(_mm512_set1_ps(from[count - 1]), first_lanes(count), from);
}

[[SOFIE_AVX512]] inline void load_bytes_as_floats(Floats<16>& to, const std::uint8_t* from) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  to.lanes = _mm512_maskz_cvtepi32_ps(all_lanes, _mm512_maskz_cvtepu8_epi32(all_lanes, bytes));
}

[[SOFIE_AVX512]] inline void store_first(const Floats<16>& from, float* to, size_t count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), from.lanes);
}

[[SOFIE_AVX512]] inline float sum_of_lanes(const Floats<16>& x) {
  return sum_of_lanes(Floats<8>(_mm512_extractf32x8_ps(x.lanes, 0) + _mm512_extractf32x8_ps(x.lanes, 1)));
}

[[SOFIE_AVX512]] inline void load_quads(Floats<16>& to, const float* const* rows, size_t column) {
  __m512 quads = _mm512_maskz_broadcast_f32x4(all_lanes, _mm_loadu_ps(rows[0] + column));
  quads = _mm512_mask_broadcast_f32x4(quads, 0x00f0, _mm_loadu_ps(rows[4] + column));
  quads = _mm512_mask_broadcast_f32x4(quads, 0x0f00, _mm_loadu_ps(rows[8] + column));
  to.lanes = _mm512_mask_broadcast_f32x4(quads, 0xf000, _mm_loadu_ps(rows[12] + column));
}

[[SOFIE_AVX512]] inline Floats<16> zip_low(const Floats<16>& a, const Floats<16>& b) {
  return _mm512_maskz_unpacklo_ps(all_lanes, a.lanes, b.lanes);
}

[[SOFIE_AVX512]] inline Floats<16> zip_high(const Floats<16>& a, const Floats<16>& b) {
  return _mm512_maskz_unpackhi_ps(all_lanes, a.lanes, b.lanes);
}

}  // namespace
}  // namespace sofie_runtime

#endif
