// A dense layer's weights and bias, packed in the order in which cpu/product/dense.hxx reads them.
#pragma once

#include "sofie/core/memory.hxx"
#include "sofie/cpu/events.hxx"

namespace sofie_runtime {
namespace {

// The largest part, at most `limit`, that divides `total` into the fewest and most even parts.
constexpr size_t even_part(size_t total, size_t limit) {
  return total == 0 ? limit : divide_up(total, divide_up(total, limit));
}

// How a layer's outputs are split into panels, each of which fills the registers once.
template <class Isa>
struct Panels {
  size_t inputs, outputs;

  // For a single event, outputs lie across lanes. The few that would leave a last vector nearly empty are
  // computed as dot products instead, because reading padding costs as much as reading weights.
  // With few inputs, adding up the lanes would cost more than that saves.
  constexpr size_t dot_outputs() const {
    const size_t left_over = outputs % Isa::width;
    return !reproducible && inputs >= 24 && left_over <= Isa::width / 4 ? left_over : 0;
  }
  constexpr size_t lane_outputs() const { return round_up(outputs - dot_outputs(), Isa::width); }
  constexpr size_t single_width() const {
    return even_part(lane_outputs() / Isa::width, Isa::accumulators) * Isa::width;
  }

  // For a tile, events lie across lanes and each weight is broadcast.
  constexpr size_t tile_width() const { return even_part(outputs, Isa::accumulators / Isa::tile_vectors); }
};

// The model's own weights: weight (input, output) is at input * input_stride + output * output_stride.
struct LayerSource {
  size_t inputs, outputs;
  const float* weights;
  size_t input_stride, output_stride;
  const float* bias = nullptr;
  size_t bias_stride = 0;

  // As padding, inputs beyond the layer weigh nothing, and outputs beyond it repeat the last.
  float weight(size_t input, size_t output) const {
    return input < inputs ? weights[input * input_stride + smaller(output, outputs - 1) * output_stride] : 0.0f;
  }
  float bias_of(size_t output) const { return bias ? bias[smaller(output, outputs - 1) * bias_stride] : 0.0f; }
};

// Each panel is its biases, then its weights for input 0, for input 1, and so on.
[[gnu::noinline]] inline Buffer pack_panels(const LayerSource& source, size_t outputs, size_t panel_width) {
  Buffer packed((source.inputs + 1) * outputs);
  float* to = packed;
  for (size_t first = 0; first < outputs; first += panel_width) {
    const size_t end = smaller(first + panel_width, outputs);
    for (size_t output = first; output < end; ++output) *to++ = source.bias_of(output);
    for (size_t input = 0; input < source.inputs; ++input) {
      for (size_t output = first; output < end; ++output) *to++ = source.weight(input, output);
    }
  }
  return packed;
}

// One vector of biases for the last `count` outputs, then their weights, a vector of inputs of each in turn.
[[gnu::noinline]] inline Buffer pack_dots(const LayerSource& source, size_t count, size_t width) {
  Buffer packed(width + count * round_up(source.inputs, width));
  float* to = packed;
  const size_t first = source.outputs - count;
  for (size_t lane = 0; lane < width; ++lane) *to++ = source.bias_of(first + lane);
  for (size_t input = 0; input < source.inputs; input += width) {
    for (size_t output = first; output < source.outputs; ++output) {
      for (size_t lane = 0; lane < width; ++lane) *to++ = source.weight(input + lane, output);
    }
  }
  return packed;
}

struct DenseLayer {
  Buffer single_panels, single_dots, tile_panels;

  [[gnu::noinline]] void pack(Level level, Strategy strategy, const LayerSource& source) {
    dispatch(level, [&](auto isa) {
      const Panels<decltype(isa)> panels{source.inputs, source.outputs};
      if (strategy != Strategy::tiles) {
        single_panels = pack_panels(source, panels.lane_outputs(), panels.single_width());
        single_dots = pack_dots(source, panels.dot_outputs(), isa.width);
      }
      if (strategy != Strategy::single) tile_panels = pack_panels(source, source.outputs, panels.tile_width());
    });
  }
};

}  // namespace
}  // namespace sofie_runtime
