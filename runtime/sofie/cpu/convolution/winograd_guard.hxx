// Finds where Winograd's method would be much less accurate than a direct sum.
//
// The method mixes all 6 x 6 pixels of a patch, so each output of a tile takes a rounding error from the loudest of
// them, and a NaN from any, even if its own window does not hold that pixel.
#pragma once

#include "sofie/core/memory.hxx"
#include "sofie/cpu/convolution/shape.hxx"
#include "sofie/cpu/convolution/winograd_transforms.hxx"
#include "sofie/cpu/kernel_helpers.hxx"
#include "sofie/cpu/map.hxx"

namespace sofie_runtime {
namespace {
namespace winograd {

// How tiles cover an image's outputs. A stack is the tiles at one place in all depths.
struct Tiling {
  Extents kernel, out, tile;
  size_t down, across;

  Tiling(Extents taps, Extents outputs)
      : kernel(taps),
        out(outputs),
        tile{1, outputs_for(taps.h), outputs_for(taps.w)},
        down(divide_up(out.h, tile.h)),
        across(divide_up(out.w, tile.w)) {}

  // Of the pixels that the patches read.
  size_t height() const { return down * tile.h + kernel.h - 1; }
  size_t width() const { return across * tile.w + kernel.w - 1; }
  size_t padded_size() const { return height() * width() + 2 * slack; }

  static constexpr size_t slack = 20;  // for a last vector, and the taps after it
};

class Guard {
 public:
  // The weights are [outputs, inputs, taps].
  [[gnu::noinline]] void inspect(const ConvolutionShape& shape, const float* weights) {
    const size_t inputs = shape.inputs, taps = shape.kernel.volume();
    importance_ = Buffer(inputs);
    Buffer least(inputs), heaviest(inputs);
    for (size_t input = 0; input < inputs; ++input) importance_[input] = 0x1p-60f, least[input] = 1.0f;
    for (size_t output = 0; output < shape.outputs; ++output) {
      size_t zeros = 0, short_numbers = 0;
      float heaviest_of_all = 0.0f;
      for (size_t input = 0; input < inputs; ++input) {
        heaviest[input] = 0.0f;
        for (size_t tap = 0; tap < taps; ++tap) {
          const float weight = __builtin_fabsf(*weights++);
          if (!__builtin_isless(weight, too_large)) return;
          std::uint32_t bits;
          std::memcpy(&bits, &weight, sizeof bits);
          zeros += bits == 0;
          short_numbers += (bits & 0xfffff) == 0;
          if (weight > heaviest[input]) heaviest[input] = weight;
          if (weight > heaviest_of_all) heaviest_of_all = weight;
        }
      }
      if (heaviest_of_all < dead_output) continue;
      // A direct sum ignores a masked tap exactly, and takes exact differences with weights such as 1, -2 and 0.5.
      if (25 * zeros >= inputs * taps || 2 * short_numbers >= inputs * taps) return;
      for (size_t input = 0; input < inputs; ++input) {
        const float share = heaviest[input] / heaviest_of_all;
        if (share > importance_[input]) importance_[input] = share;
        if (share < least[input]) least[input] = share;
      }
    }
    // All outputs share one measure of loudness. A loud channel would hide hot cells from an output that ignores it.
    for (size_t input = 0; input < inputs; ++input) {
      if (importance_[input] > dead_input && least[input] < importance_[input] / 256) return;
    }
    accepts_weights_ = true;
  }

  bool accepts_weights() const { return accepts_weights_; }

  // Sets a flag for each stack of one image, and counts those that are unsafe. `room` has twice the padded size.
  // The order of no sum depends on the instruction set, so all decide alike.
  template <class Isa>
  size_t mark(const Tiling& tiling, Extents in, Offsets before, const float* x, float* room, bool* unsafe) const {
    float *const totals = room, *const peaks = room + tiling.padded_size();
    std::memset(unsafe, 0, tiling.down * tiling.across);
    for (size_t d = 0; d < in.d; ++d) {
      measure_pixels<Isa>(tiling, in, before, x + d * in.h * in.w * importance_.size(), totals);
      reduce_windows<Isa, Louder>(tiling, totals, peaks);
      reduce_windows<Isa, Sum>(tiling, totals, totals);
      compare_windows(tiling, peaks, totals, unsafe);
    }
    size_t count = 0;
    for (size_t stack = 0; stack < tiling.down * tiling.across; ++stack) count += unsafe[stack];
    return count;
  }

 private:
  // Below this, neither a transform nor a product can overflow.
  static constexpr float too_large = 0x1p40f;
  // Training leaves some channels with weights of mere noise, which need not be even.
  static constexpr float dead_output = 0x1p-100f, dead_input = 0x1p-20f;
  // Each window's pixels together must be this many times as loud as the loudest of the patch. With more than one,
  // a lone hot cell is unsafe even in the windows that hold it, where its own weight may be next to nothing.
  static constexpr float enough_peaks = 1.5f;

  struct Louder {
    template <class V>
    SOFIE_INLINE static V combine(const V& first, const V& second) {
      return at_least(first, second);
    }
  };

  // A pixel's loudness is that of its loudest channel, each by its importance.
  template <class Isa>
  void measure_pixels(const Tiling& tiling, Extents in, Offsets before, const float* x, float* loudness) const {
    std::memset(loudness, 0, tiling.padded_size() * sizeof(float));
    const float* const importance = importance_;
    run_copy_of<Isa>([=, channels = importance_.size()]() SOFIE_INLINE {
      using V = Floats<Isa::width>;
      const size_t height = tiling.height(), width = tiling.width();
      for (size_t row = 0; row < height; ++row) {
        const size_t h = unpadded(row, before.h);
        for (size_t column = 0; column < width && h < in.h; ++column) {
          const size_t w = unpadded(column, before.w);
          if (w >= in.w) continue;
          V loudest(0.0f);
          for_each_vector<Isa>(channels, [&](auto at) SOFIE_INLINE {
            const V level = abs(at.load(x, (h * in.w + w) * channels)) * at.load(importance);
            loudest = at_least(loudest, at_most(V(too_large), level));  // In this order, a NaN is too large.
          });
          loudness[row * width + column] = combine_lanes<Louder>(loudest);
        }
      }
    });
  }

  // Leaves each window's result at its first pixel. `results` may be `loudness`.
  template <class Isa, class Reduction>
  static void reduce_windows(const Tiling& tiling, const float* loudness, float* results) {
    run_copy_of<Isa>([=]() SOFIE_INLINE {
      using V = Floats<Isa::width>;
      const auto along = [&](const float* from, size_t count, size_t taps, size_t step) SOFIE_INLINE {
        for (size_t first = 0; first < count; first += V::width) {
          V total = V::load(from + first);
          for (size_t tap = 1; tap < taps; ++tap) total = Reduction::combine(total, V::load(from + first + tap * step));
          total.store(results + first);
        }
      };
      const size_t windows = tiling.down * tiling.tile.h * tiling.width();
      along(loudness, windows + Tiling::slack, tiling.kernel.h, tiling.width());
      along(results, windows, tiling.kernel.w, 1);
    });
  }

  [[gnu::noinline]] static void compare_windows(const Tiling& tiling, const float* peaks, const float* totals,
                                                bool* unsafe) {
    const Extents tile = tiling.tile, out = tiling.out;
    const size_t width = tiling.width();
    for (size_t top = 0; top < out.h; top += tile.h) {
      for (size_t left = 0; left < out.w; left += tile.w, ++unsafe) {
        float least_total = infinity, peak = 0.0f;
        for (size_t h = top; h < top + tile.h; ++h) {
          for (size_t w = left; w < left + tile.w; ++w) {
            peak = peaks[h * width + w] > peak ? peaks[h * width + w] : peak;
            if (h < out.h && w < out.w)
              least_total = totals[h * width + w] < least_total ? totals[h * width + w] : least_total;
          }
        }
        *unsafe |= peak >= too_large || least_total < enough_peaks * peak;
      }
    }
  }

  Buffer importance_;  // of each input channel: the most that it weighs in an output, beside that output's heaviest
  bool accepts_weights_ = false;
};

}  // namespace winograd
}  // namespace
}  // namespace sofie_runtime
