// Any transposed convolution: each input pixel is multiplied by all the taps, and the products are added to the
// outputs that they reach. No arithmetic is spent on the gaps that a stride leaves.
#pragma once

#include "sofie/cpu/convolution/shape.hxx"
#include "sofie/cpu/product/packed_product.hxx"

namespace sofie_runtime {
namespace {

template <>
struct Convolution<Method::scatter> {
  // One matrix for each group and line of the kernel, whose outputs are [kernel width, outputs].
  [[gnu::noinline]] void pack(Level level, const ConvolutionShape& shape, const float* weights, const float* bias) {
    shape_ = shape;
    const size_t lines = shape.kernel.d * shape.kernel.h, outputs = shape.group_outputs();
    weights_ = PackedWeights(level, shape.groups * lines, shape.group_inputs(), shape.kernel.w * outputs);
    for (size_t group = 0; group < shape.groups; ++group) {
      for (size_t input = 0; input < shape.group_inputs(); ++input) {
        for (size_t output = 0; output < outputs; ++output) {
          for (size_t line = 0; line < lines; ++line) {
            for (size_t w = 0; w < shape.kernel.w; ++w) {
              weights_.weight(group * lines + line, input, w * outputs + output) = *weights++;
            }
          }
        }
      }
    }
    weights_.fill_spare_lanes();
    bias_ = Buffer(shape.outputs);
    for (size_t output = 0; output < shape.outputs; ++output) bias_[output] = bias ? bias[output] : 0.0f;
  }

  template <class Isa>
  [[gnu::noinline]] void run(size_t batch, Extents in, Offsets before, Extents out, const float* x, float* y,
                             bool relu) const {
    const size_t channels = shape_.outputs, size = batch * out.volume() * channels, pixels = batch * in.volume();
    if (size == 0) return;
    // Where each output has exactly one term, it is finished as soon as that is known.
    const auto tiles = [&](size_t Extents::* axis, std::ptrdiff_t padding) {
      return shape_.kernel.*axis == shape_.stride.*axis && shape_.dilation.*axis == 1 && padding >= 0 &&
             static_cast<size_t>(padding) + out.*axis <= in.*axis * shape_.stride.*axis;
    };
    const bool at_once = tiles(&Extents::d, before.d) && tiles(&Extents::h, before.h) && tiles(&Extents::w, before.w);
    if (!at_once) std::memset(y, 0, size * sizeof(float));

    constexpr size_t block = 48;
    const Scratch<1, Convolution> products({block * weights_.outputs()});
    size_t starts[block];
    for (size_t row = 0; row < block; ++row) starts[row] = row * shape_.inputs;
    const size_t lines = shape_.kernel.d * shape_.kernel.h;
    for (size_t first = 0; first < pixels; first += block) {
      const size_t count = smaller(block, pixels - first);
      for (size_t group = 0; group < shape_.groups; ++group) {
        const GatheredRows rows{x + first * shape_.inputs + group * shape_.group_inputs(), count, starts,
                                one_piece(shape_.group_inputs())};
        // Backwards, so that an output gets its terms in the order of the input pixels wherever the blocks end.
        for (size_t line = lines; line-- > 0;) {
          packed_product<Isa>(rows, weights_, group * lines + line, {products[0], weights_.outputs()}, false);
          const size_t channel = group * shape_.group_outputs();
          add_products<Isa>(products[0], first, count, line, in, before, out, y + channel,
                            at_once ? bias_ + channel : nullptr, relu);
        }
      }
    }

    if (at_once) return;
    run_copy_of<Isa>([=, bias = static_cast<const float*>(bias_)]() SOFIE_INLINE {
      const Floats<Isa::width> floor(relu_floor(relu));
      for (float* to = y; to != y + size; to += channels) {
        for_each_vector<Isa>(channels,
                             [&](auto at) SOFIE_INLINE { at.store(at_least(at.load(to) + at.load(bias), floor), to); });
      }
    });
  }

 private:
  // Adds what `count` input pixels give through one line of the kernel. With a bias, it stores finished outputs.
  template <class Isa>
  void add_products(const float* products, size_t first, size_t count, size_t line, Extents in, Offsets before,
                    Extents out, float* y, const float* bias, bool relu) const {
    run_copy_of<Isa>([=, shape = shape_]() SOFIE_INLINE {
      const size_t outputs = shape.group_outputs();
      const Floats<Isa::width> floor(relu_floor(relu && bias));
      for (size_t pixel = first; pixel < first + count;) {
        const size_t row = pixel / in.w, plane = row / in.h, end = smaller((row + 1) * in.w, first + count);
        const size_t d = unpadded(plane % in.d * shape.stride.d + line / shape.kernel.h * shape.dilation.d, before.d);
        const size_t h = unpadded(row % in.h * shape.stride.h + line % shape.kernel.h * shape.dilation.h, before.h);
        const size_t line_start = ((plane / in.d * out.d + d) * out.h + h) * out.w;
        for (; pixel < end && d < out.d && h < out.h; ++pixel) {
          for (size_t k = 0; k < shape.kernel.w; ++k) {
            const size_t w = unpadded((pixel - row * in.w) * shape.stride.w + k * shape.dilation.w, before.w);
            if (w >= out.w) continue;
            const float* const from = products + ((pixel - first) * shape.kernel.w + k) * outputs;
            float* const to = y + (line_start + w) * shape.outputs;
            for_each_vector<Isa>(outputs, [&](auto at) SOFIE_INLINE {
              at.store(at_least(at.load(bias ? bias : to) + at.load(from), floor), to);
            });
          }
        }
        pixel = end;
      }
    });
  }

  ConvolutionShape shape_{};
  PackedWeights weights_;
  Buffer bias_;
};

}  // namespace
}  // namespace sofie_runtime
