// Vectors of bytes, for forests: sixteen lanes to a baseline vector, 32 with AVX2 and 64 with AVX-512.
#pragma once

#include "sofie/simd/dispatch.hxx"

namespace sofie_runtime {
namespace {

template <size_t Width>
using Bytes = Vec<std::int8_t, Width>;

template <class Isa>
constexpr size_t bytes_in = Isa::width * sizeof(float);

// A byte four times over. Filling a vector from this needs no shuffle.
constexpr std::uint32_t repeated(std::int8_t byte) { return static_cast<std::uint8_t>(byte) * 0x01010101u; }

template <size_t Width>
SOFIE_INLINE inline Bytes<Width> fill_bytes(std::uint32_t repeated_byte) {
  return reinterpret_cast<typename Bytes<Width>::Lanes>(Bits<Width / 4>(repeated_byte).lanes);
}

// Sums wrap round.
template <size_t Width>
SOFIE_INLINE inline Bytes<Width> add_bytes(const Bytes<Width>& a, const Bytes<Width>& b) {
  using Unsigned = typename Vec<std::uint8_t, Width>::Lanes;
  return reinterpret_cast<typename Bytes<Width>::Lanes>(reinterpret_cast<Unsigned>(a.lanes) +
                                                        reinterpret_cast<Unsigned>(b.lanes));
}

// a == b ? yes : no
inline Bytes<16> if_equal(const Bytes<16>& a, const Bytes<16>& b, const Bytes<16>& yes, const Bytes<16>& no) {
  const auto mask = reinterpret_cast<Bytes<16>::Lanes>(a.lanes == b.lanes);
  return (mask & yes.lanes) | (~mask & no.lanes);
}

// a > b ? 1 : 0
inline Bytes<16> one_if_greater(const Bytes<16>& a, const Bytes<16>& b) {
  return -reinterpret_cast<Bytes<16>::Lanes>(a.lanes > b.lanes);
}

// state == here && value > cut ? state + step : state
inline Bytes<16> step_if(const Bytes<16>& state, const Bytes<16>& here, const Bytes<16>& value, const Bytes<16>& cut,
                         const Bytes<16>& step) {
  const auto mask = reinterpret_cast<Bytes<16>::Lanes>((state.lanes == here.lanes) & (value.lanes > cut.lanes));
  return add_bytes(state, Bytes<16>(mask & step.lanes));
}

// table[index] in each lane, for unsigned indices below size. The table is readable up to a multiple of 16.
inline Bytes<16> look_up(const std::int8_t* table, size_t, const Bytes<16>& index) {
  // Assembled in two words, because a vector load would have to wait for sixteen byte stores.
  std::uint64_t words[2];
  std::memcpy(words, &index.lanes, sizeof words);
  for (std::uint64_t& word : words) {
    std::uint64_t found = 0;
    SOFIE_UNROLL
    for (int shift = 0; shift < 64; shift += 8) {
      found |= std::uint64_t{static_cast<std::uint8_t>(table[(word >> shift) & 0xff])} << shift;
    }
    word = found;
  }
  return reinterpret_cast<Bytes<16>::Lanes>(Vec<std::uint64_t, 2>::Lanes{words[0], words[1]});
}

// How many of sixteen sorted numbers are below the key.
inline size_t count_below(Baseline, const std::int32_t* sorted, std::int32_t key) {
  using Ints = Vec<std::int32_t, 4>;
  const Ints keys(key);
  auto counts = Ints::load(sorted).lanes < keys.lanes;
  SOFIE_UNROLL
  for (int i = 4; i < 16; i += 4) counts += Ints::load(sorted + i).lanes < keys.lanes;
  return static_cast<size_t>(-((counts[0] + counts[2]) + (counts[1] + counts[3])));
}

#if defined(__x86_64__)

// An index outside the sixteen entries in hand gets its top bit set by this, and then looks up zero.
constexpr char outside_sixteen = 0x70;

[[SOFIE_AVX2]] inline Bytes<32> if_equal(const Bytes<32>& a, const Bytes<32>& b, const Bytes<32>& yes,
                                         const Bytes<32>& no) {
  return a.lanes == b.lanes ? yes.lanes : no.lanes;
}

[[SOFIE_AVX2]] inline Bytes<32> one_if_greater(const Bytes<32>& a, const Bytes<32>& b) {
  return -reinterpret_cast<Bytes<32>::Lanes>(a.lanes > b.lanes);
}

[[SOFIE_AVX2]] inline Bytes<32> step_if(const Bytes<32>& state, const Bytes<32>& here, const Bytes<32>& value,
                                        const Bytes<32>& cut, const Bytes<32>& step) {
  const auto raw = [](const Bytes<32>& x)
                       SOFIE_INLINE -> const __m256i& { return reinterpret_cast<const __m256i&>(x.lanes); };
  // What does not depend on the state comes first, to keep the chain from one split to the next short.
  const __m256i wanted = _mm256_and_si256(_mm256_cmpgt_epi8(raw(value), raw(cut)), raw(step));
  const __m256i taken = _mm256_and_si256(_mm256_cmpeq_epi8(raw(state), raw(here)), wanted);
  return reinterpret_cast<Bytes<32>::Lanes>(_mm256_add_epi8(raw(state), taken));
}

[[SOFIE_AVX2]] inline Bytes<32> look_up(const std::int8_t* table, size_t size, const Bytes<32>& index) {
  __m256i rest = reinterpret_cast<__m256i>(index.lanes), found = _mm256_setzero_si256();
  for (size_t first = 0; first < size; first += 16) {
    const __m256i part = _mm256_broadcastsi128_si256(_mm_loadu_si128(reinterpret_cast<const __m128i*>(table + first)));
    found |= _mm256_shuffle_epi8(part, _mm256_adds_epu8(rest, _mm256_set1_epi8(outside_sixteen)));
    rest = _mm256_sub_epi8(rest, _mm256_set1_epi8(16));
  }
  return reinterpret_cast<Bytes<32>::Lanes>(found);
}

[[SOFIE_AVX2]] inline size_t count_below(Avx2, const std::int32_t* sorted, std::int32_t key) {
  const __m256i keys = _mm256_set1_epi32(key);
  const auto* halves = reinterpret_cast<const __m256i*>(sorted);
  const __m256i below = _mm256_packs_epi32(_mm256_cmpgt_epi32(keys, _mm256_loadu_si256(halves)),
                                           _mm256_cmpgt_epi32(keys, _mm256_loadu_si256(halves + 1)));
  return static_cast<size_t>(__builtin_popcount(static_cast<unsigned>(_mm256_movemask_epi8(below)))) / 2;
}

[[SOFIE_AVX512]] inline Bytes<64> if_equal(const Bytes<64>& a, const Bytes<64>& b, const Bytes<64>& yes,
                                           const Bytes<64>& no) {
  return a.lanes == b.lanes ? yes.lanes : no.lanes;
}

[[SOFIE_AVX512]] inline Bytes<64> one_if_greater(const Bytes<64>& a, const Bytes<64>& b) {
  return -reinterpret_cast<Bytes<64>::Lanes>(a.lanes > b.lanes);
}

[[SOFIE_AVX512]] inline Bytes<64> step_if(const Bytes<64>& state, const Bytes<64>& here, const Bytes<64>& value,
                                          const Bytes<64>& cut, const Bytes<64>& step) {
  const auto raw = [](const Bytes<64>& x)
                       SOFIE_INLINE -> const __m512i& { return reinterpret_cast<const __m512i&>(x.lanes); };
  const __mmask64 right = _mm512_cmplt_epi8_mask(raw(cut), raw(value));
  const __mmask64 taken = _mm512_mask_cmpeq_epi8_mask(right, raw(state), raw(here));
  return reinterpret_cast<Bytes<64>::Lanes>(_mm512_mask_add_epi8(raw(state), taken, raw(state), raw(step)));
}

[[SOFIE_AVX512]] inline Bytes<64> look_up(const std::int8_t* table, size_t size, const Bytes<64>& index) {
  __m512i rest = reinterpret_cast<__m512i>(index.lanes), found = _mm512_setzero_si512();
  for (size_t first = 0; first < size; first += 16) {
    const __m128i part = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table + first));
    found |= _mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(all_lanes, part),
                                 _mm512_adds_epu8(rest, _mm512_set1_epi8(outside_sixteen)));
    rest = _mm512_sub_epi8(rest, _mm512_set1_epi8(16));
  }
  return reinterpret_cast<Bytes<64>::Lanes>(found);
}

[[SOFIE_AVX512]] inline size_t count_below(Avx512, const std::int32_t* sorted, std::int32_t key) {
  return static_cast<size_t>(
      __builtin_popcount(_mm512_cmpgt_epi32_mask(_mm512_set1_epi32(key), _mm512_loadu_si512(sorted))));
}

#endif

}  // namespace
}  // namespace sofie_runtime
