// A constant matrix of 8-bit integers with its zero points, in the order in which integer_sums.hxx reads it.
#pragma once

#include "sofie/cpu/product/packed_weights.hxx"
#include "sofie/simd/dot_products.hxx"

namespace sofie_runtime {
namespace {

// Elements of either 8-bit type, and the zero point of each line of them. Null stands for zero points of 0.
struct Quantised {
  const std::uint8_t *values, *zeros;
  size_t zero_stride;
  // Flipping the top bit of an int8 adds 128 and gives a uint8. That leaves a value less its zero point as it was.
  std::uint8_t flip;

  template <class Byte>
  Quantised(const Byte* bytes, const void* zero_points, size_t stride)
      : values(reinterpret_cast<const std::uint8_t*>(bytes)),
        zeros(static_cast<const std::uint8_t*>(zero_points)),
        zero_stride(stride),
        flip(std::is_signed_v<Byte> ? 128 : 0) {}

  int value(size_t offset) const { return values[offset] ^ flip; }
  int zero(size_t line) const { return (zeros ? zeros[line * zero_stride] : 0) ^ flip; }
};

// A panel is one vector of outputs. Each lane is a word that holds an output's weights for adjacent inputs:
// - With VNNI four int8. The panel starts with the sums of its weights and with their zero points.
// - Otherwise two int16, from which the zero point is already taken.
// Spare lanes repeat the last output, as cpu/layout.hxx asks.
struct IntegerLayer {
  size_t inputs = 0, outputs = 0;
  size_t words = 0;  // for each output
  bool vnni = false;
  bool has_zero_points = false;  // that are still to be taken off
  Array<std::uint32_t> panels;

  static constexpr size_t heading = 2;  // vectors

  const std::uint32_t* panel(size_t column) const { return panels + column * (heading + words); }

  // Weight (input, output) is at input * input_stride + output * output_stride.
  [[gnu::noinline]] void pack(Level level, size_t input_count, size_t output_count, const Quantised& weights,
                              size_t input_stride, size_t output_stride, bool allow_vnni = true) {
    inputs = input_count, outputs = output_count, vnni = allow_vnni && has_vnni(level), has_zero_points = false;
    const size_t width = width_of(level), terms = vnni ? 4 : 2, bits = 32 / terms;
    words = divide_up(inputs, terms);
    panels = zeros<std::uint32_t>(round_up(outputs, width) * (heading + words));
    for (size_t column = 0; column < round_up(outputs, width); ++column) {
      const size_t output = smaller(column, outputs - 1), lane = column % width;
      std::uint32_t* const to = panels + (column - lane) * (heading + words) + lane;
      const int centre = vnni ? 128 : weights.zero(output);
      std::uint32_t sum = 0;
      for (size_t word = 0, input = 0; word < words; ++word) {
        std::uint32_t packed = 0;
        for (size_t shift = 0; shift < 32 && input < inputs; shift += bits, ++input) {
          const auto weight =
              static_cast<std::uint32_t>(weights.value(input * input_stride + output * output_stride) - centre);
          sum += weight;
          packed |= (weight & ((1u << bits) - 1)) << shift;
        }
        to[(heading + word) * width] = packed;
      }
      to[0] = sum;
      to[width] = static_cast<std::uint32_t>(weights.zero(output) - centre);
      has_zero_points |= to[width] != 0;
    }
  }
};

}  // namespace
}  // namespace sofie_runtime
