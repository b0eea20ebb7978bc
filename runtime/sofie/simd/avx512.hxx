// Sixteen lanes: AVX-512 F, DQ, BW and VL. simd/baseline.hxx says what each operation means.
#pragma once

#include "sofie/simd/avx2.hxx"

#if defined(__x86_64__)

namespace sofie_runtime {
namespace {

struct Avx512 {
  using Element = float;
  static constexpr size_t width = 16;
  static constexpr size_t tile_vectors = 2;
  static constexpr size_t accumulators = 24;

  template <class Kernel, class... Arguments>
  [[SOFIE_AVX512, gnu::noinline, gnu::flatten]] static void run(const Kernel& kernel, const Arguments&... arguments) {
    kernel(arguments...);
  }
};

// The last two arguments of many built-ins.
constexpr std::uint16_t all_lanes = 0xffff;
constexpr int usual_rounding = 4;

constexpr std::uint16_t first_lanes(size_t count) { return static_cast<std::uint16_t>((1u << count) - 1); }

[[SOFIE_AVX512]] inline void fill(Floats<16>& to, float x) {
  to.lanes = Floats<16>::Lanes{x, x, x, x, x, x, x, x, x, x, x, x, x, x, x, x};
}

[[SOFIE_AVX512]] inline void fill(Bits<16>& to, std::uint32_t value) { to.lanes = Bits<16>::Lanes{} + value; }

[[SOFIE_AVX512]] inline Floats<16> rounded(const Floats<16>& x) {
  auto lanes = x.lanes;
  asm("" : "+v"(lanes));
  return lanes;
}

[[SOFIE_AVX512]] inline Floats<16> multiply_add(const Floats<16>& a, const Floats<16>& b, const Floats<16>& c) {
  return __builtin_ia32_vfmaddps512_mask(a.lanes, b.lanes, c.lanes, all_lanes, usual_rounding);
}

// Not a cast, behind which GCC 12 would lose sight of the mask register, and compare again in `where`.
[[SOFIE_AVX512]] inline Bits<16> less(const Floats<16>& a, const Floats<16>& b) {
  return a.lanes < b.lanes ? ~Bits<16>::Lanes{} : Bits<16>::Lanes{};
}

[[SOFIE_AVX512]] inline Bits<16> equal(const Floats<16>& a, const Floats<16>& b) {
  return a.lanes == b.lanes ? ~Bits<16>::Lanes{} : Bits<16>::Lanes{};
}

[[SOFIE_AVX512]] inline Floats<16> where(const Bits<16>& mask, const Floats<16>& yes, const Floats<16>& no) {
  return rounded(Floats<16>(mask.lanes ? yes.lanes : no.lanes));
}

[[SOFIE_AVX512]] inline Floats<16> at_least(const Floats<16>& x, const Floats<16>& low) {
#ifdef __clang__
  return __builtin_ia32_maxps512(low.lanes, x.lanes, usual_rounding);
#else
  return __builtin_ia32_maxps512_mask(low.lanes, x.lanes, Floats<16>::Lanes{}, all_lanes, usual_rounding);
#endif
}

[[SOFIE_AVX512]] inline Floats<16> at_most(const Floats<16>& x, const Floats<16>& high) {
#ifdef __clang__
  return __builtin_ia32_minps512(high.lanes, x.lanes, usual_rounding);
#else
  return __builtin_ia32_minps512_mask(high.lanes, x.lanes, Floats<16>::Lanes{}, all_lanes, usual_rounding);
#endif
}

[[SOFIE_AVX512]] inline Floats<16> sqrt(const Floats<16>& x) {
#ifdef __clang__
  return __builtin_ia32_sqrtps512(x.lanes, usual_rounding);
#else
  return __builtin_ia32_sqrtps512_mask(x.lanes, Floats<16>::Lanes{}, all_lanes, usual_rounding);
#endif
}

[[SOFIE_AVX512]] inline Floats<16> round(const Floats<16>& x) {
  return __builtin_ia32_rndscaleps_mask(x.lanes, to_nearest_quietly, x.lanes, all_lanes, usual_rounding);
}

// The same bits as the function in math.hxx.
[[SOFIE_AVX512]] inline Floats<16> scaled(const Floats<16>& fraction, const Floats<16>& n, const Bits<16>& is_zero) {
  const Floats<16>::Lanes zeros{}, factor = is_zero.lanes ? zeros : fraction.lanes + 1.0f;
  return rounded(Floats<16>(__builtin_ia32_scalefps512_mask(factor, n.lanes, zeros, all_lanes, usual_rounding)));
}

[[SOFIE_AVX512]] inline void load_first(Floats<16>& to, const float* from, size_t count) {
  fill(to, from[count - 1]);
  to.lanes = __builtin_ia32_loadups512_mask(from, to.lanes, first_lanes(count));
}

[[SOFIE_AVX512]] inline void load_bytes_as_floats(Floats<16>& to, const std::uint8_t* from) {
  Vec<std::int32_t, 16>::Lanes widened;
  asm("vpmovzxbd {%1, %0|%0, %1}"
      : "=v"(widened)
      : "m"(*reinterpret_cast<const Vec<std::uint8_t, 16>::Unaligned*>(from)));
  to.lanes = __builtin_convertvector(widened, Floats<16>::Lanes);
}

[[SOFIE_AVX512]] inline void store_first(const Floats<16>& from, float* to, size_t count) {
  // A load has to wait until a masked store has reached the cache, which a small layer would feel.
  if (__builtin_constant_p(count)) {
    const Floats<8> low = __builtin_ia32_extractf32x8_mask(from.lanes, 0, Floats<8>::Lanes{}, 0xff);
    if (count < 8) return store_first(low, to, count);
    low.store(to);
    const Floats<8> high = __builtin_ia32_extractf32x8_mask(from.lanes, 1, Floats<8>::Lanes{}, 0xff);
    return store_first(high, to + 8, count - 8);
  }
  __builtin_ia32_storeups512_mask(to, from.lanes, first_lanes(count));
}

[[SOFIE_AVX512]] inline float sum_of_lanes(const Floats<16>& x) {
  return sum_of_lanes(Floats<8>(__builtin_ia32_extractf32x8_mask(x.lanes, 0, Floats<8>::Lanes{}, 0xff) +
                                __builtin_ia32_extractf32x8_mask(x.lanes, 1, Floats<8>::Lanes{}, 0xff)));
}

// For each lane, the lane of the table that the low four bits of its place name.
[[SOFIE_AVX512]] inline Floats<16> picked(const Floats<16>& table, const Bits<16>& places) {
#ifdef __clang__
  return __builtin_ia32_permvarsf512(table.lanes, reinterpret_cast<Vec<int, 16>::Lanes>(places.lanes));
#else
  return __builtin_shuffle(table.lanes, places.lanes);
#endif
}

// Puts four floats into each quad that the mask names. That needs no shuffle, as they come from memory.
[[SOFIE_AVX512]] inline void fill_quads(Floats<16>& to, const float* from, std::uint16_t mask) {
  const auto quad = Floats<4>::load(from).lanes;
#ifdef __clang__
  const auto quads = __builtin_shufflevector(quad, quad, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3);
  to.lanes = __builtin_ia32_selectps_512(mask, quads, to.lanes);
#else
  to.lanes = __builtin_ia32_broadcastf32x4_512(quad, to.lanes, mask);
#endif
}

[[SOFIE_AVX512]] inline void load_quads(Floats<16>& to, const float* const* rows, size_t column) {
  to.lanes = Floats<16>::Lanes{};
  fill_quads(to, rows[0] + column, all_lanes);
  fill_quads(to, rows[4] + column, 0x00f0);
  fill_quads(to, rows[8] + column, 0x0f00);
  fill_quads(to, rows[12] + column, 0xf000);
}

[[SOFIE_AVX512]] inline Floats<16> zip_low(const Floats<16>& a, const Floats<16>& b) {
  return SOFIE_SHUFFLE(a, b, 0, 16, 1, 17, 4, 20, 5, 21, 8, 24, 9, 25, 12, 28, 13, 29);
}

[[SOFIE_AVX512]] inline Floats<16> zip_high(const Floats<16>& a, const Floats<16>& b) {
  return SOFIE_SHUFFLE(a, b, 2, 18, 3, 19, 6, 22, 7, 23, 10, 26, 11, 27, 14, 30, 15, 31);
}

}  // namespace
}  // namespace sofie_runtime

#endif
