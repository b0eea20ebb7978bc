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
constexpr std::int8_t outside_sixteen = 0x70;

// The lanes of a vector as the built-ins take them.
template <size_t Width>
using Chars = typename Vec<char, Width>::Lanes;

[[SOFIE_AVX2]] inline Bytes<32> if_equal(const Bytes<32>& a, const Bytes<32>& b, const Bytes<32>& yes,
                                         const Bytes<32>& no) {
  return a.lanes == b.lanes ? yes.lanes : no.lanes;
}

[[SOFIE_AVX2]] inline Bytes<32> one_if_greater(const Bytes<32>& a, const Bytes<32>& b) {
  return -reinterpret_cast<Bytes<32>::Lanes>(a.lanes > b.lanes);
}

[[SOFIE_AVX2]] inline Bytes<32> step_if(const Bytes<32>& state, const Bytes<32>& here, const Bytes<32>& value,
                                        const Bytes<32>& cut, const Bytes<32>& step) {
  // What does not depend on the state comes first, to keep the chain from one split to the next short.
  auto wanted = reinterpret_cast<Bytes<32>::Lanes>(value.lanes > cut.lanes) & step.lanes;
  asm("" : "+x"(wanted));
  return add_bytes(state, Bytes<32>(reinterpret_cast<Bytes<32>::Lanes>(state.lanes == here.lanes) & wanted));
}

[[SOFIE_AVX2]] inline Bytes<32> look_up(const std::int8_t* table, size_t size, const Bytes<32>& index) {
  Bytes<32> rest = index;
  Bytes<32>::Lanes found{}, part, places;
  for (size_t first = 0; first < size; first += 16) {
    asm("vbroadcasti128 {%1, %0|%0, %1}"
        : "=x"(part)
        : "m"(*reinterpret_cast<const Bytes<16>::Unaligned*>(table + first)));
    asm("vpaddusb {%2, %1, %0|%0, %1, %2}" : "=x"(places) : "x"(rest.lanes), "x"(Bytes<32>::Lanes{} + outside_sixteen));
    asm("vpshufb {%2, %1, %0|%0, %1, %2}" : "=x"(part) : "x"(part), "x"(places));
    found |= part;
    rest = add_bytes(rest, fill_bytes<32>(repeated(-16)));
  }
  return found;
}

[[SOFIE_AVX2]] inline size_t count_below(Avx2, const std::int32_t* sorted, std::int32_t key) {
  using Ints = Vec<std::int32_t, 8>;
  const auto below = __builtin_ia32_packssdw256(Ints::load(sorted).lanes < key, Ints::load(sorted + 8).lanes < key);
  return static_cast<size_t>(__builtin_popcount(
             static_cast<unsigned>(__builtin_ia32_pmovmskb256(reinterpret_cast<Chars<32>>(below))))) /
         2;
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
  constexpr int is_equal = 0, is_less = 1;
  const auto right = __builtin_ia32_cmpb512_mask(reinterpret_cast<Chars<64>>(cut.lanes),
                                                 reinterpret_cast<Chars<64>>(value.lanes), is_less, ~0ull);
  const auto taken = __builtin_ia32_cmpb512_mask(reinterpret_cast<Chars<64>>(state.lanes),
                                                 reinterpret_cast<Chars<64>>(here.lanes), is_equal, right);
  auto result = state.lanes;
  asm("vpaddb {%1, %0, %0%{%2%}|%0%{%2%}, %0, %1}" : "+v"(result) : "v"(step.lanes), "Yk"(taken));
  return result;
}

[[SOFIE_AVX512]] inline Bytes<64> look_up(const std::int8_t* table, size_t size, const Bytes<64>& index) {
  Bytes<64> rest = index;
  Bytes<64>::Lanes found{}, part, places;
  for (size_t first = 0; first < size; first += 16) {
    asm("vbroadcasti32x4 {%1, %0|%0, %1}"
        : "=v"(part)
        : "m"(*reinterpret_cast<const Bytes<16>::Unaligned*>(table + first)));
    asm("vpaddusb {%2, %1, %0|%0, %1, %2}" : "=v"(places) : "v"(rest.lanes), "v"(Bytes<64>::Lanes{} + outside_sixteen));
    asm("vpshufb {%2, %1, %0|%0, %1, %2}" : "=v"(part) : "v"(part), "v"(places));
    found |= part;
    rest = add_bytes(rest, fill_bytes<64>(repeated(-16)));
  }
  return found;
}

[[SOFIE_AVX512]] inline size_t count_below(Avx512, const std::int32_t* sorted, std::int32_t key) {
  constexpr int is_greater = 6;
  using Ints = Vec<std::int32_t, 16>;
  return static_cast<size_t>(__builtin_popcount(
      __builtin_ia32_cmpd512_mask(Ints::Lanes{} + key, Ints::load(sorted).lanes, is_greater, all_lanes)));
}

#endif

}  // namespace
}  // namespace sofie_runtime
