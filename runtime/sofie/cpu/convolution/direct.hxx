// Any convolution that is not transposed, as the product of its windows and its weights.
#pragma once

#include "sofie/cpu/convolution/strips.hxx"
#include "sofie/cpu/product/packed_product.hxx"

namespace sofie_runtime {
namespace {

template <>
struct Convolution<Method::direct> {
  [[gnu::noinline]] void pack(Level level, const ConvolutionShape& shape, const float* weights, const float* bias) {
    shape_ = shape;
    const size_t taps = shape.kernel.volume(), inputs = shape.group_inputs(), outputs = shape.group_outputs();
    weights_ = PackedWeights(level, shape.groups, taps * inputs, outputs);
    for (size_t group = 0; group < shape.groups; ++group) {
      for (size_t output = 0; output < outputs; ++output) {
        if (bias) weights_.bias(group, output) = *bias++;
        for (size_t input = 0; input < inputs; ++input) {
          for (size_t tap = 0; tap < taps; ++tap) weights_.weight(group, tap * inputs + input, output) = *weights++;
        }
      }
    }
    weights_.fill_spare_lanes();
  }

  template <class Isa>
  [[gnu::noinline]] void run(size_t batch, Extents in, Offsets before, Extents out, const float* x, float* y,
                             bool relu) const {
    if (batch * out.volume() * shape_.outputs == 0) return;
    const Strips strips(shape_, batch, in, before, out);
    const Scratch<3, Strips> scratch(
        {strips.buffer_size(), room_for<size_t>(strips.most_pixels()), room_for<size_t>(shape_.kernel.volume())});
    size_t *const starts = scratch.as<size_t>(1), *const offsets = scratch.as<size_t>(2);
    const size_t inputs = shape_.group_inputs(), outputs = shape_.group_outputs();
    strips.list_starts(starts);
    // Where the taps of a line are adjacent in memory, they are one piece.
    const size_t joined = shape_.groups == 1 && shape_.dilation.w == 1 ? shape_.kernel.w : 1;
    strips.list_taps(offsets, joined, shape_.inputs);
    const Pieces pieces{shape_.kernel.volume() / joined, joined * inputs, offsets};

    strips.for_each(x, scratch[0], [&](Strip strip) {
      constexpr size_t block = 480;  // A single line may be too long for the cache.
      const size_t pixels = strip.planes * strip.lines * out.w;
      for (size_t first = 0; first < pixels; first += block) {
        float* const to = y + (strip.first_pixel + first) * shape_.outputs;
        for (size_t group = 0; group < shape_.groups; ++group) {
          packed_product<Isa>({scratch[0] + group * inputs, smaller(block, pixels - first), starts + first, pieces},
                              weights_, group, {to + group * outputs, shape_.outputs}, relu);
        }
      }
    });
  }

 private:
  ConvolutionShape shape_{};
  PackedWeights weights_;
};

}  // namespace
}  // namespace sofie_runtime
