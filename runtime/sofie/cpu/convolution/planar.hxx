// A convolution with too few outputs to fill a vector. Pixels lie across the lanes instead.
//
// A padded strip is split into one layer for each channel and treated as a single long line. The results at
// positions where a window wraps around to the next line are dropped.
#pragma once

#include "sofie/cpu/convolution/strips.hxx"
#include "sofie/cpu/product/packed_product.hxx"

namespace sofie_runtime {
namespace {

constexpr size_t most_planar_outputs = 4;

constexpr bool planar_can_run(const ConvolutionShape& shape) {
  return !shape.transposed && shape.groups == 1 && shape.outputs <= most_planar_outputs && shape.stride.h == 1 &&
         shape.stride.w == 1;
}

// [pixels, channels] to [channels, pixels]. The pixels are whole vectors, and the channels are rounded up to fours.
template <class Isa>
void split_channels(const float* x, size_t pixels, size_t channels, float* layers) {
  run_copy_of<Isa>([=]() SOFIE_INLINE {
    using V = Floats<Isa::width>;
    const float* rows[V::width];
    SOFIE_UNROLL
    for (size_t i = 0; i < V::width; ++i) rows[i] = x + i * channels;
    for (size_t channel = 0; channel < channels; channel += 4) {
      for (size_t pixel = 0; pixel < pixels; pixel += V::width) {
        store_transposed<V>(rows, pixel * channels + channel, layers + channel * pixels + pixel, pixels);
      }
    }
  });
}

constexpr size_t planar_vectors = 3;

// y is [positions, Outputs], rounded up to whole tiles, and then up to three more floats.
template <class Isa, size_t Outputs>
void planar_product(const float* layers, size_t positions, const size_t* offsets, size_t depth, const float* weights,
                    float* y, bool relu) {
  run_copy_of<Isa>([=]() SOFIE_INLINE {
    using V = Floats<Isa::width>;
    const V floor(relu_floor(relu));
    for (size_t first = 0; first < positions; first += planar_vectors * V::width) {
      const float* const x = opaque(layers + first);
      RegisterTile<Isa, Outputs, planar_vectors> tile;
      tile.clear();
      tile.accumulate(
          depth, [&](size_t k, size_t r) SOFIE_INLINE { return weights[(k + 1) * Outputs + r]; },
          [&](size_t k, size_t v) SOFIE_INLINE { return V::load(opaque(x + offsets[k]) + v * V::width); });
      tile.add_bias([&](size_t r, size_t) SOFIE_INLINE { return V(weights[r]); });
      SOFIE_UNROLL
      for (size_t v = 0; v < planar_vectors; ++v) {
        V block[4];
        SOFIE_UNROLL
        for (size_t r = 0; r < 4; ++r) block[r] = at_least(tile.sums[smaller(r, Outputs - 1)][v], floor);
        transpose_quads(block);
        // Each pixel stores four floats, and the next overwrites those that are not outputs.
        SOFIE_UNROLL
        for (size_t i = 0; i < V::width; ++i) {
          const auto* quads = reinterpret_cast<const char*>(&block[i % 4].lanes);
          std::memcpy(y + (first + v * V::width + i) * Outputs, quads + i / 4 * sizeof(Floats<4>), sizeof(Floats<4>));
        }
      }
    }
  });
}

template <>
struct Convolution<Method::planar> {
  // The biases, then [inputs, kernel..., outputs].
  [[gnu::noinline]] void pack(Level, const ConvolutionShape& shape, const float* weights, const float* bias) {
    shape_ = shape;
    const size_t depth = shape.inputs * shape.kernel.volume();
    weights_ = Buffer((depth + 1) * shape.outputs);
    for (size_t output = 0; output < shape.outputs; ++output) {
      weights_[output] = bias ? bias[output] : 0.0f;
      for (size_t k = 0; k < depth; ++k) weights_[(k + 1) * shape.outputs + output] = *weights++;
    }
  }

  template <class Isa>
  [[gnu::noinline]] void run(size_t batch, Extents in, Offsets before, Extents out, const float* x, float* y,
                             bool relu) const {
    const size_t inputs = shape_.inputs, outputs = shape_.outputs, depth = shape_.kernel.volume() * inputs;
    if (batch * out.volume() * outputs == 0) return;
    constexpr size_t tile = planar_vectors * Isa::width;
    constexpr decltype(&planar_product<Isa, 1>) products[most_planar_outputs] = {
        planar_product<Isa, 1>, planar_product<Isa, 2>, planar_product<Isa, 3>, planar_product<Isa, 4>};

    const Strips strips(shape_, batch, in, before, out);
    const size_t layer_size = round_up(strips.plane_size() + tile, Isa::width);
    const size_t slack = (layer_size - strips.plane_size()) * inputs + 4;
    const Scratch<4, Strips> scratch({strips.buffer_size() + slack, round_up(inputs, 4) * layer_size,
                                      (strips.most_lines() * strips.width() + tile) * outputs + 4,
                                      room_for<size_t>(larger(depth, shape_.kernel.volume()))});
    float *const padded = scratch[0], *const layers = scratch[1], *const results = scratch[2];
    size_t* const offsets = scratch.as<size_t>(3);
    const size_t taps = shape_.kernel.volume();
    strips.list_taps(offsets, 1, 1);
    for (size_t k = taps; k < depth; ++k) offsets[k] = offsets[k - taps] + layer_size;

    std::memset(padded + strips.buffer_size(), 0, slack * sizeof(float));  // split_channels reads on into it.
    strips.for_each(x, padded, [&](Strip strip) {
      const size_t positions = (strip.lines - 1) * strips.width() + out.w;
      float* to = y + strip.first_pixel * outputs;
      for (size_t plane = 0; plane < strip.planes; ++plane) {
        split_channels<Isa>(padded + plane * strips.plane_size() * inputs, layer_size, inputs, layers);
        products[outputs - 1](layers, positions, offsets, depth, weights_, results, relu);
        for (size_t line = 0; line < strip.lines; ++line, to += out.w * outputs) {
          std::memcpy(to, results + line * strips.width() * outputs, out.w * outputs * sizeof(float));
        }
      }
    });
  }

 private:
  ConvolutionShape shape_{};
  Buffer weights_;
};

}  // namespace
}  // namespace sofie_runtime
