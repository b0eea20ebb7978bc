// Reads weights that are stored as 16-bit floats into float32.
#pragma once

#include "sofie/scalar/arithmetic.hxx"
#include "sofie/weights/file.hxx"

namespace sofie_runtime {
namespace {

// The stored halves are read into the front of the floats, and spread out from the back.
template <class Widen>
void read_halves(const WeightsFile& file, float* to, std::string_view name, std::initializer_list<size_t> shape,
                 const char* type, const Widen& widen) {
  for (size_t i = file.read_bytes(to, name, shape, type, 2); i-- > 0;) {
    std::uint16_t half;
    std::memcpy(&half, reinterpret_cast<const char*>(to) + 2 * i, sizeof half);
    to[i] = scalar::bit_cast<float>(widen(half));
  }
}

inline void read_bfloat16(const WeightsFile& file, float* to, std::string_view name,
                          std::initializer_list<size_t> shape) {
  read_halves(file, to, name, shape, "BF16", [](std::uint32_t half) { return half << 16; });
}

inline void read_float16(const WeightsFile& file, float* to, std::string_view name,
                         std::initializer_list<size_t> shape) {
  read_halves(file, to, name, shape, "F16", [](std::uint32_t half) {
    const std::uint32_t sign = (half & 0x8000) << 16, exponent = half & 0x7c00;
    if (exponent == 0) return sign | scalar::bit_cast<std::uint32_t>(static_cast<float>(half & 0x3ff) * 0x1p-24f);
    // The two exponents' biases differ by 112. The highest exponent stays the highest, for infinity and NaN.
    return sign | (((half & 0x7fff) << 13) + ((exponent == 0x7c00 ? 224u : 112u) << 23));
  });
}

}  // namespace
}  // namespace sofie_runtime
