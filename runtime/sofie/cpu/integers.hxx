// A cursor's load and store for integers of 8 or 32 bits. Chains hold only floats, so the layout is always Plain.
#pragma once

#include "sofie/cpu/layout.hxx"
#include "sofie/simd/integers.hxx"

namespace sofie_runtime {
namespace {

template <size_t Width, class T>
SOFIE_INLINE inline Bits<Width> load_adjacent(const T* from) {
  Bits<Width> result;
  if constexpr (sizeof(T) == 1) {
    widen(result, from);
  } else {
    result = Bits<Width>::load(reinterpret_cast<const std::uint32_t*>(from));
  }
  return result;
}

template <size_t Width, class T>
SOFIE_INLINE inline void store_adjacent(const Bits<Width>& value, T* to) {
  if constexpr (sizeof(T) == 1) {
    narrow(value, to);
  } else {
    value.store(reinterpret_cast<std::uint32_t*>(to));
  }
}

template <class Cursor, class T>
SOFIE_INLINE inline auto load_integers(Cursor, const T* tensor, size_t offset, Same) {
  return Bits<Cursor::V::width>(static_cast<std::uint32_t>(tensor[offset]));
}

template <class Cursor, class T>
SOFIE_INLINE inline auto load_integers(Cursor at, const T* tensor, size_t offset = 0, size_t stride = 1) {
  constexpr size_t width = Cursor::V::width;
  const size_t first = offset + stride * at.column;
  if constexpr (Cursor::fixed_count == 1) return load_integers(at, tensor, first, same);
  if (stride == 1 && at.count == width) return load_adjacent<width>(tensor + first);
  T lanes[width];
  for (size_t i = 0; i < width; ++i) lanes[i] = tensor[first + stride * smaller(i, at.count - 1)];
  return load_adjacent<width>(lanes);
}

template <class Cursor, size_t Width, class T>
SOFIE_INLINE inline void store_integers(Cursor at, const Bits<Width>& value, T* tensor, size_t offset = 0,
                                        size_t stride = 1) {
  const size_t first = offset + stride * at.column;
  if (stride == 1 && at.count == Width) return store_adjacent(value, tensor + first);
  T lanes[Width];
  store_adjacent(to_bits(rounded(from_bits(value))), lanes);
  for (size_t i = 0; i < at.count; ++i) tensor[first + stride * i] = lanes[i];
}

}  // namespace
}  // namespace sofie_runtime
