// A convolution in which each channel is a group of its own. Channels lie across the lanes.
#pragma once

#include "convolution_strips.hxx"
#include "packed_product.hxx"

namespace sofie_runtime {
namespace {

// One vector of channels of Pixels outputs. It reads whole vectors, even past the last channel.
template <class Isa, size_t Pixels>
SOFIE_INLINE inline void depthwise_tile(const GatheredRows& x, size_t pixel, size_t channel, const PanelRange& all,
                                        float* y, float floor) {
  using V = Floats<Isa::width>;
  const float* const panel = all.first + channel * (all.inputs + 1);
  RegisterTile<Isa, Pixels, 1> tile;
  tile.for_each([&](size_t r, size_t) SOFIE_INLINE { tile.sums[r][0] = V::load(panel); });
  for (size_t tap = 0; tap < all.inputs; ++tap) {
    const V weights = V::load(panel + (tap + 1) * V::width);
    const float* const from = x.data + channel + x.pieces.offsets[tap];
    tile.for_each([&](size_t r, size_t) SOFIE_INLINE {
      tile.sums[r][0] = multiply_add(V::load(from + x.starts[pixel + r]), weights, tile.sums[r][0]);
    });
  }
  const typename Plain<Isa>::Cursor at{0, channel, smaller(V::width, all.outputs - channel)};
  tile.for_each([&](size_t r, size_t)
                    SOFIE_INLINE { at.store(at_least(tile.sums[r][0], V(floor)), y, (pixel + r) * all.outputs); });
}

template <class Isa>
void depthwise_product(GatheredRows x, const PackedWeights& weights, float* y, bool relu) {
  const PanelRange all{weights.panels(0), weights.inputs(), weights.outputs()};
  Isa::run([=]() SOFIE_INLINE {
    size_t pixel = 0;
    const auto tiles_of = [&](auto pixels) SOFIE_INLINE {
      for (; pixel + pixels <= x.count; pixel += pixels) {
        for (size_t channel = 0; channel < all.outputs; channel += Isa::width) {
          depthwise_tile<Isa, decltype(pixels)::value>(x, pixel, channel, all, y, relu_floor(relu));
        }
      }
    };
    tiles_of(fixed<6>);
    tiles_of(fixed<1>);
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
  }

  template <class Isa>
  [[gnu::noinline]] void run(size_t batch, Extents in, Offsets before, Extents out, const float* x, float* y,
                             bool relu) const {
    if (batch * out.volume() == 0) return;
    const Strips strips(shape_, batch, in, before, out);
    const Scratch<3, Strips> scratch({strips.buffer_size() + Isa::width, room_for<size_t>(strips.most_pixels()),
                                      room_for<size_t>(weights_.inputs())});
    size_t *const starts = scratch.as<size_t>(1), *const offsets = scratch.as<size_t>(2);
    strips.list_starts(starts);
    strips.list_taps(offsets, 1, shape_.inputs);
    strips.for_each(x, scratch[0], Isa::width, [&](Strip strip) {
      depthwise_product<Isa>({scratch[0], strip.planes * strip.lines * out.w, starts, {weights_.inputs(), 1, offsets}},
                             weights_, y + strip.first_pixel * shape_.outputs, relu);
    });
  }

 private:
  ConvolutionShape shape_{};
  PackedWeights weights_;
};

}  // namespace
}  // namespace sofie_runtime
