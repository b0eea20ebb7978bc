// A convolution in which each channel is a group of its own. Channels lie across the lanes.
#pragma once

#include "sofie/cpu/convolution/strips.hxx"
#include "sofie/cpu/product/packed_product.hxx"

namespace sofie_runtime {
namespace {

// Outputs from `first` to `end`, Pixels at a time.
template <class Isa, size_t Pixels>
void depthwise_tiles(const GatheredRows& x, size_t first, size_t end, const PackedWeights& weights, float* y,
                     bool relu) {
  run_copy_of<Isa>([=, &weights]() SOFIE_INLINE {
    using V = Floats<Isa::width>;
    const size_t taps = x.pieces.count, channels = weights.outputs();
    const V floor(relu_floor(relu));
    for (size_t pixel = first; pixel < end; pixel += Pixels) {
      const float* panel = weights.panels(0);
      const float* windows[Pixels];
      SOFIE_UNROLL
      for (size_t r = 0; r < Pixels; ++r) windows[r] = opaque(x.data + x.starts[pixel + r]);
      for_each_vector<Isa>(channels, [&](auto at) SOFIE_INLINE {
        RegisterTile<Isa, Pixels, 1> tile;
        tile.clear();
        const float* const bias = panel;
        panel += V::width;
        for (size_t tap = 0; tap < taps; ++tap, panel += V::width) {
          const size_t offset = x.pieces.offsets[tap];
          tile.for_each([&](size_t r, size_t) SOFIE_INLINE {
            tile.sums[r][0] = multiply_add(at.load(windows[r], offset), V::load(panel), tile.sums[r][0]);
          });
        }
        tile.add_bias([&](size_t, size_t) SOFIE_INLINE { return V::load(bias); });
        tile.for_each([&](size_t r, size_t)
                          SOFIE_INLINE { at.store(at_least(tile.sums[r][0], floor), y, (pixel + r) * channels); });
      });
    }
  });
}

template <>
struct Convolution<Method::depthwise> {
  [[gnu::noinline]] void pack(Level level, const ConvolutionShape& shape, const float* weights, const float* bias) {
    shape_ = shape;
    weights_ = PackedWeights(level, 1, shape.kernel.volume(), shape.outputs);
    for (size_t channel = 0; channel < shape.outputs; ++channel) {
      if (bias) weights_.bias(0, channel) = bias[channel];
      for (size_t tap = 0; tap < shape.kernel.volume(); ++tap) weights_.weight(0, tap, channel) = *weights++;
    }
    weights_.fill_spare_lanes();
  }

  template <class Isa>
  [[gnu::noinline]] void run(size_t batch, Extents in, Offsets before, Extents out, const float* x, float* y,
                             bool relu) const {
    if (batch * out.volume() == 0) return;
    const Strips strips(shape_, batch, in, before, out);
    const Scratch<3, Strips> scratch(
        {strips.buffer_size(), room_for<size_t>(strips.most_pixels()), room_for<size_t>(weights_.inputs())});
    size_t *const starts = scratch.as<size_t>(1), *const offsets = scratch.as<size_t>(2);
    strips.list_starts(starts);
    strips.list_taps(offsets, 1, shape_.inputs);
    strips.for_each(x, scratch[0], [&](Strip strip) {
      const GatheredRows windows{
          scratch[0], strip.planes * strip.lines * out.w, starts, {weights_.inputs(), 1, offsets}};
      const size_t whole = windows.count - windows.count % 6;
      float* const to = y + strip.first_pixel * shape_.outputs;
      depthwise_tiles<Isa, 6>(windows, 0, whole, weights_, to, relu);
      depthwise_tiles<Isa, 1>(windows, whole, windows.count, weights_, to, relu);
    });
  }

 private:
  ConvolutionShape shape_{};
  PackedWeights weights_;
};

}  // namespace
}  // namespace sofie_runtime
