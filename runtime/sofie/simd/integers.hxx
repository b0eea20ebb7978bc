// Integers of 8 or 32 bits on vectors. Each takes a whole lane of a Bits, with its sign extended.
#pragma once

#include "sofie/simd/dispatch.hxx"

namespace sofie_runtime {
namespace {

template <size_t W>
SOFIE_INLINE inline Floats<W> to_floats(const Bits<W>& x) {
  return __builtin_convertvector(reinterpret_cast<typename Vec<std::int32_t, W>::Lanes>(x.lanes),
                                 typename Floats<W>::Lanes);
}

// Towards zero, as scalar::cast: what a T cannot hold gives the nearest T, and NaN gives 0.
template <class T, size_t W>
SOFIE_INLINE inline Bits<W> to_integers(const Floats<W>& x) {
  using V = Floats<W>;
  constexpr float low = sizeof(T) == 4 ? -0x1p31f : std::is_signed_v<T> ? -128.0f : 0.0f;
  constexpr float high = sizeof(T) == 4 ? 0x1p31f - 128.0f : low + 255.0f;
  const V number = from_bits(to_bits(x) & equal(x, x)), inside = at_most(at_least(number, V(low)), V(high));
  const Bits<W> result = reinterpret_cast<typename Bits<W>::Lanes>(
      __builtin_convertvector(inside.lanes, typename Vec<std::int32_t, W>::Lanes));
  if constexpr (sizeof(T) == 4) return result | (less(V(high), number) & Bits<W>(127));  // No float is 2^31 - 1.
  return result;
}

// As unsigned integers.
inline Bits<4> larger_lanes(const Bits<4>& a, const Bits<4>& b) { return a.lanes < b.lanes ? b.lanes : a.lanes; }

// Reads a byte for each lane.
template <class Byte>
inline void widen(Bits<4>& to, const Byte* from) {
  to.lanes = reinterpret_cast<Bits<4>::Lanes>(Vec<std::int32_t, 4>::Lanes{from[0], from[1], from[2], from[3]});
}

#if defined(__x86_64__)

// Writes the first Count lanes of a and b, each of which a Byte can hold.
template <size_t Count, class Byte>
SOFIE_INLINE inline void narrow_both(const Bits<4>& a, const Bits<4>& b, Byte* to) {
  using Ints = Vec<std::int32_t, 4>::Lanes;
  const auto halves = __builtin_ia32_packssdw128(reinterpret_cast<Ints>(a.lanes), reinterpret_cast<Ints>(b.lanes));
  const auto bytes =
      std::is_signed_v<Byte> ? __builtin_ia32_packsswb128(halves, halves) : __builtin_ia32_packuswb128(halves, halves);
  std::memcpy(to, &bytes, Count);
}

template <class Byte>
inline void narrow(const Bits<4>& from, Byte* to) {
  narrow_both<4>(from, from, to);
}

[[SOFIE_AVX2]] inline Bits<8> larger_lanes(const Bits<8>& a, const Bits<8>& b) {
  return a.lanes < b.lanes ? b.lanes : a.lanes;
}

template <class Byte>
[[SOFIE_AVX2]] inline void widen(Bits<8>& to, const Byte* from) {
  const auto& bytes = *reinterpret_cast<const Byte(*)[8]>(from);
  Bits<8>::Lanes lanes;
  if constexpr (std::is_signed_v<Byte>) {
    asm("vpmovsxbd {%1, %0|%0, %1}" : "=x"(lanes) : "m"(bytes));
  } else {
    asm("vpmovzxbd {%1, %0|%0, %1}" : "=x"(lanes) : "m"(bytes));
  }
  to.lanes = lanes;
}

template <class Byte>
[[SOFIE_AVX2]] inline void narrow(const Bits<8>& from, Byte* to) {
  narrow_both<8>(to_bits(low_half(from_bits(from))), to_bits(high_half(from_bits(from))), to);
}

[[SOFIE_AVX512]] inline Bits<16> larger_lanes(const Bits<16>& a, const Bits<16>& b) {
  return a.lanes < b.lanes ? b.lanes : a.lanes;
}

template <class Byte>
[[SOFIE_AVX512]] inline void widen(Bits<16>& to, const Byte* from) {
  const auto& bytes = *reinterpret_cast<const Byte(*)[16]>(from);
  Bits<16>::Lanes lanes;
  if constexpr (std::is_signed_v<Byte>) {
    asm("vpmovsxbd {%1, %0|%0, %1}" : "=v"(lanes) : "m"(bytes));
  } else {
    asm("vpmovzxbd {%1, %0|%0, %1}" : "=v"(lanes) : "m"(bytes));
  }
  to.lanes = lanes;
}

template <class Byte>
[[SOFIE_AVX512]] inline void narrow(const Bits<16>& from, Byte* to) {
  Bits<4>::Lanes bytes;
  asm("vpmovdb {%1, %0|%0, %1}" : "=v"(bytes) : "v"(from.lanes));
  std::memcpy(to, &bytes, sizeof bytes);
}

#else

template <class Byte>
inline void narrow(const Bits<4>& from, Byte* to) {
  const auto bytes = __builtin_convertvector(from.lanes, Vec<std::uint8_t, 4>::Lanes);
  std::memcpy(to, &bytes, sizeof bytes);
}

#endif

}  // namespace
}  // namespace sofie_runtime
