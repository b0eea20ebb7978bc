// A dense layer's weights and bias, packed once for all of its tiles.
#pragma once

#include "sofie/cpu/product/packed_weights.hxx"

namespace sofie_runtime {
namespace {

// The largest part, at most `limit`, that divides `total` into the fewest and most even parts.
constexpr size_t even_part(size_t total, size_t limit) {
  return total == 0 ? limit : divide_up(total, divide_up(total, limit));
}

// For a single row, the few outputs that would leave a last vector nearly empty are dot products, because reading
// padding costs as much as reading weights. With few inputs, adding up the lanes would cost more than that saves.
constexpr size_t dot_outputs(size_t inputs, size_t outputs, size_t width) {
  const size_t fewest_inputs = outputs == 1 && inputs % width == 0 ? 16 : 24;
  return !reproducible && inputs >= fewest_inputs && outputs % width <= width / 4 ? outputs % width : 0;
}

// The model's own weights: weight (input, output) is at input * input_stride + output * output_stride.
struct LayerSource {
  size_t inputs, outputs;
  const float* weights;
  size_t input_stride, output_stride;
  const float* bias = nullptr;
  size_t bias_stride = 0;

  float weight(size_t input, size_t output) const { return weights[input * input_stride + output * output_stride]; }
  float bias_of(size_t output) const { return bias ? bias[output * bias_stride] : 0.0f; }
};

struct DenseLayer {
  PackedWeights weights;
  Buffer dots;  // The weights of the dot outputs again, each filled up to whole vectors with zeros.

  // Hot, or it would be compiled for size like its callers, and take much of the time to open a small model.
  [[gnu::noinline, gnu::hot]] void pack(Level level, const LayerSource& source) {
    const size_t inputs = source.inputs, outputs = source.outputs, width = width_of(level);
    weights = PackedWeights(level, 1, inputs, outputs);
    for (size_t output = 0; output < outputs; ++output) {
      float* const to = &weights.bias(0, output);
      to[0] = source.bias_of(output);
#pragma GCC unroll 4
      for (size_t input = 0; input < inputs; ++input) to[(input + 1) * width] = source.weight(input, output);
    }
    weights.fill_spare_lanes();

    const size_t count = dot_outputs(inputs, outputs, width), length = round_up(inputs, width);
    float* to = dots = Buffer(count * length);
    for (size_t output = outputs - count; output < outputs; ++output) {
      for (size_t input = 0; input < length; ++input) *to++ = input < inputs ? source.weight(input, output) : 0.0f;
    }
  }
};

}  // namespace
}  // namespace sofie_runtime
