// The vector type that every kernel is written over, and the operations that need no particular instruction set.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

// Generated code defines the macro under --reproducible.
#ifdef SOFIE_REPRODUCIBLE
constexpr bool reproducible = true;
#else
constexpr bool reproducible = false;
#endif

// The width stands for the instruction set: baseline.hxx, avx2.hxx and avx512.hxx overload the other operations.
template <class T, size_t Width>
struct alignas(Width * sizeof(T)) Vec {
  typedef T Lanes __attribute__((vector_size(Width * sizeof(T))));
  typedef T Unaligned __attribute__((vector_size(Width * sizeof(T)), aligned(sizeof(T)), may_alias));
  static constexpr size_t width = Width;

  Lanes lanes;

  Vec() = default;
  SOFIE_INLINE Vec(const Lanes& value) : lanes(value) {}
  SOFIE_INLINE Vec(T value) { fill(*this, value); }
  // A user-written copy makes every call pass a Vec through memory. Functions built for different
  // instruction sets would otherwise disagree about the registers wherever a call is not inlined.
  SOFIE_INLINE Vec(const Vec& other) : lanes(other.lanes) {}
  Vec& operator=(const Vec&) = default;

  SOFIE_INLINE static Vec load(const T* from) {
    Vec result;
    result.lanes = *reinterpret_cast<const Unaligned*>(from);
    return result;
  }
  SOFIE_INLINE void store(T* to) const { *reinterpret_cast<Unaligned*>(to) = lanes; }

  SOFIE_INLINE friend Vec operator-(const Vec& a) { return -a.lanes; }
  SOFIE_INLINE friend Vec operator+(const Vec& a, const Vec& b) { return a.lanes + b.lanes; }
  SOFIE_INLINE friend Vec operator-(const Vec& a, const Vec& b) { return a.lanes - b.lanes; }
  SOFIE_INLINE friend Vec operator/(const Vec& a, const Vec& b) { return a.lanes / b.lanes; }
  SOFIE_INLINE friend Vec operator*(const Vec& a, const Vec& b) { return rounded(Vec(a.lanes * b.lanes)); }
};

template <size_t Width>
using Floats = Vec<float, Width>;

// The bit patterns of floats. As a mask, each lane is all ones or all zeros.
template <size_t Width>
using Bits = Vec<std::uint32_t, Width>;

// Stands for an instruction set in a kernel that is to work on doubles. simd/doubles.hxx has their operations.
template <class Isa>
struct WithDoubles : Isa {
  using Element = double;
  static constexpr size_t width = Isa::width / 2;
};

template <class Isa>
using ElementOf = typename Isa::Element;

template <class Isa>
using VecOf = Vec<ElementOf<Isa>, Isa::width>;

// Picks lanes of a, then of b, by their numbers.
#ifdef __clang__
#define SOFIE_SHUFFLE(a, b, ...) __builtin_shufflevector(a.lanes, b.lanes, __VA_ARGS__)
#else
#define SOFIE_SHUFFLE(a, b, ...) __builtin_shuffle(a.lanes, b.lanes, decltype(to_bits(a).lanes){__VA_ARGS__})
#endif

template <size_t W>
SOFIE_INLINE inline Bits<W> to_bits(const Floats<W>& x) {
  return reinterpret_cast<typename Bits<W>::Lanes>(x.lanes);
}

template <size_t W>
SOFIE_INLINE inline Floats<W> from_bits(const Bits<W>& x) {
  return reinterpret_cast<typename Floats<W>::Lanes>(x.lanes);
}

template <size_t W>
SOFIE_INLINE inline Bits<W> operator&(const Bits<W>& a, const Bits<W>& b) {
  return a.lanes & b.lanes;
}

template <size_t W>
SOFIE_INLINE inline Bits<W> operator|(const Bits<W>& a, const Bits<W>& b) {
  return a.lanes | b.lanes;
}

template <size_t W>
SOFIE_INLINE inline Bits<W> operator<<(const Bits<W>& a, int count) {
  return a.lanes << count;
}

template <size_t W>
SOFIE_INLINE inline Bits<W> operator>>(const Bits<W>& a, int count) {
  return a.lanes >> count;
}

}  // namespace
}  // namespace sofie_runtime
