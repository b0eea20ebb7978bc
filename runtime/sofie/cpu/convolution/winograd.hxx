// A convolution of stride 1 by Winograd's method over height and width. Depth is summed directly.
//
// Each patch of 6 x 6 input pixels is transformed to 36 points. At each point the channels are multiplied by a matrix
// of transformed weights, and the 36 products are transformed to a tile of 2 x 2 to 4 x 4 output pixels.
// The tiles that cpu/convolution/winograd_guard.hxx objects to are summed directly.
#pragma once

#include "sofie/cpu/convolution/direct.hxx"
#include "sofie/cpu/convolution/winograd_guard.hxx"

namespace sofie_runtime {
namespace {

constexpr size_t patch_side = winograd::points, patch_size = patch_side * patch_side;

constexpr bool winograd_can_run(const ConvolutionShape& shape) {
  const auto fits = [](size_t taps, size_t stride, size_t dilation) {
    return 3 <= taps && taps <= 5 && stride == 1 && dilation == 1;
  };
  return shape.groups == 1 && shape.stride.d == 1 && fits(shape.kernel.h, shape.stride.h, shape.dilation.h) &&
         fits(shape.kernel.w, shape.stride.w, shape.dilation.w);
}

// The channels of each point are padded to whole vectors.
template <class Isa>
void transform_patch(const float* const* pixels, size_t channels, Matrix<float> points) {
  run_copy_of<Isa>([=]() SOFIE_INLINE {
    using V = Floats<Isa::width>;
    for_each_vector<Isa>(channels, [&](auto at) SOFIE_INLINE {
      V half[patch_side][patch_side], line[patch_side];
      for (size_t h = 0; h < patch_side; ++h) {
        SOFIE_UNROLL
        for (size_t w = 0; w < patch_side; ++w) line[w] = at.load(pixels[h * patch_side + w]);
        winograd::transform_input(line);
        SOFIE_UNROLL
        for (size_t w = 0; w < patch_side; ++w) half[w][h] = line[w];
      }
      for (size_t w = 0; w < patch_side; ++w) {
        SOFIE_UNROLL
        for (size_t h = 0; h < patch_side; ++h) line[h] = half[w][h];
        winograd::transform_input(line);
        SOFIE_UNROLL
        for (size_t h = 0; h < patch_side; ++h) {
          line[h].store(points.data + (w * patch_side + h) * points.row_stride + at.column);
        }
      }
    });
  });
}

// Writes a tile of tile.h x tile.w pixels, which `pixels` lists in rows of patch_side.
template <class Isa>
void transform_tile(Matrix<const float> points, size_t channels, const float* bias, Extents tile, float* const* pixels,
                    bool relu) {
  run_copy_of<Isa>([=]() SOFIE_INLINE {
    using V = Floats<Isa::width>;
    const V floor(relu_floor(relu));
    for_each_vector<Isa>(channels, [&](auto at) SOFIE_INLINE {
      V half[patch_side][patch_side], line[patch_side];
      for (size_t w = 0; w < patch_side; ++w) {
        SOFIE_UNROLL
        for (size_t h = 0; h < patch_side; ++h) {
          line[h] = at.load(points.data, (w * patch_side + h) * points.row_stride);
        }
        winograd::transform_output(line, tile.h, [&](size_t h, const V& value) SOFIE_INLINE { half[h][w] = value; });
      }
      const V shift = at.load(bias);
      for (size_t h = 0; h < tile.h; ++h) {
        winograd::transform_output(half[h], tile.w, [&](size_t w, const V& value) SOFIE_INLINE {
          at.store(at_least(value + shift, floor), pixels[h * patch_side + w]);
        });
      }
    });
  });
}

template <>
struct Convolution<Method::winograd> {
  // With a stride of 1, a transposed convolution is an ordinary one with the kernel reversed.
  [[gnu::noinline]] void pack(Level level, const ConvolutionShape& shape, const float* weights, const float* bias) {
    shape_ = shape;
    if (!shape.transposed) return pack_ordinary(level, weights, bias);
    const size_t taps = shape.kernel.volume();
    Buffer ordinary(shape.outputs * shape.inputs * taps);
    for (size_t input = 0; input < shape.inputs; ++input) {
      for (size_t output = 0; output < shape.outputs; ++output) {
        for (size_t tap = taps; tap-- > 0;) ordinary[(output * shape.inputs + input) * taps + tap] = *weights++;
      }
    }
    pack_ordinary(level, ordinary, bias);
  }

  template <class Isa>
  [[gnu::noinline]] void run(size_t batch, Extents in, Offsets before, Extents out, const float* x, float* y,
                             bool relu) const {
    if (batch * out.volume() * shape_.outputs == 0) return;
    if (shape_.transposed) before = reversed(before);
    if (!guard_.accepts_weights()) return direct_.run<Isa>(batch, in, before, out, x, y, relu);

    const winograd::Tiling tiling(shape_.kernel, out);
    const size_t in_image = tiling.down * tiling.across, band_size = out.d * tiling.tile.h * out.w * shape_.outputs;
    const Scratch<4, winograd::Guard> scratch(
        {room_for<size_t>(batch * in_image), room_for<bool>(in_image), 2 * tiling.padded_size(), band_size});
    size_t *const stacks = scratch.as<size_t>(0), count = 0;
    bool* const unsafe = scratch.as<bool>(1);
    for (size_t image = 0; image < batch; ++image) {
      const float* const from = x + image * in.volume() * shape_.inputs;
      float* const to = y + image * out.volume() * shape_.outputs;
      const size_t objections = guard_.mark<Isa>(tiling, in, before, from, scratch[2], unsafe);
      if (2 * objections > in_image) {
        direct_.run<Isa>(1, in, before, out, from, to, relu);
        continue;
      }
      if (objections > 0) sum_directly<Isa>(tiling, unsafe, in, before, from, scratch[3], to, relu);
      for (size_t stack = 0; stack < in_image; ++stack) {
        if (!unsafe[stack]) stacks[count++] = image * in_image + stack;
      }
    }
    if (count > 0) transform_stacks<Isa>(tiling, stacks, count, in, before, x, y, relu);
  }

 private:
  struct Corner {
    size_t image, d, h, w;
  };

  // One matrix for each point, whose inputs are [kernel depth, inputs].
  void pack_ordinary(Level level, const float* weights, const float* bias) {
    direct_.pack(level, shape_, weights, bias);
    guard_.inspect(shape_, weights);
    if (!guard_.accepts_weights()) return;
    weights_ = PackedWeights(level, patch_size, shape_.kernel.d * shape_.inputs, shape_.outputs);
    bias_ = Buffer(shape_.outputs);
    for (size_t output = 0; output < shape_.outputs; ++output) {
      bias_[output] = bias ? bias[output] : 0.0f;
      for (size_t input = 0; input < shape_.inputs; ++input) {
        for (size_t d = 0; d < shape_.kernel.d; ++d) {
          double slice[patch_size];
          for (size_t i = 0; i < shape_.kernel.h * shape_.kernel.w; ++i) slice[i] = *weights++;
          pack_slice(slice, d * shape_.inputs + input, output);
        }
      }
    }
  }

  // The unsafe stacks of one image. Neighbours in a row are summed together, into `band`.
  template <class Isa>
  void sum_directly(const winograd::Tiling& tiling, const bool* unsafe, Extents in, Offsets before, const float* x,
                    float* band, float* y, bool relu) const {
    const Extents tile = tiling.tile, out = tiling.out;
    for (size_t top = 0; top < out.h; top += tile.h, unsafe += tiling.across) {
      for (size_t first = 0, end; first < tiling.across; first = end + 1) {
        for (end = first; end < tiling.across && unsafe[end];) ++end;
        if (end == first) continue;
        const size_t left = first * tile.w;
        const Extents part{out.d, smaller(tile.h, out.h - top), smaller(end * tile.w, out.w) - left};
        const Offsets moved{before.d, before.h - static_cast<std::ptrdiff_t>(top),
                            before.w - static_cast<std::ptrdiff_t>(left)};
        direct_.run<Isa>(1, in, moved, part, x, band, relu);
        for (size_t line = 0; line < part.d * part.h; ++line) {
          const size_t pixel = (line / part.h * out.h + top + line % part.h) * out.w + left;
          std::memcpy(y + pixel * shape_.outputs, band + line * part.w * shape_.outputs,
                      part.w * shape_.outputs * sizeof(float));
        }
      }
    }
  }

  // A stack's patches are transformed once, and shared along the depth.
  template <class Isa>
  void transform_stacks(const winograd::Tiling& tiling, const size_t* listed, size_t stacks, Extents in, Offsets before,
                        const float* x, float* y, bool relu) const {
    const size_t inputs = shape_.inputs, outputs = shape_.outputs;
    const size_t input_room = round_up(inputs, Isa::width), output_room = round_up(outputs, Isa::width);
    const Extents tile = tiling.tile, out = tiling.out;
    const size_t down = tiling.down, across = tiling.across, depth = out.d - 1 + shape_.span().d;
    constexpr size_t enough_rows = 24;  // to repay reading the weights; more would only crowd the cache
    const size_t block = smaller(stacks, divide_up(enough_rows, out.d));

    // The products of a point overwrite the inputs of the one before, which are still in the cache.
    // An odd number of cache lines keeps the points out of each other's cache sets.
    const size_t point_size = round_up(block * larger(depth * input_room, out.d * output_room), 32) + 16;
    const Scratch<5, Convolution> scratch({(patch_size + 1) * point_size, inputs, outputs,
                                           room_for<size_t>(block * out.d), room_for<size_t>(shape_.kernel.d)});
    float *const products = scratch[0], *const points = products + point_size;
    float *const padding = scratch[1], *const discarded = scratch[2];
    size_t *const starts = scratch.as<size_t>(3), *const offsets = scratch.as<size_t>(4);
    std::memset(padding, 0, inputs * sizeof(float));
    for (size_t row = 0; row < block * out.d; ++row) starts[row] = (row / out.d * depth + row % out.d) * input_room;
    for (size_t d = 0; d < shape_.kernel.d; ++d) offsets[d] = d * shape_.dilation.d * input_room;
    const bool adjacent = shape_.dilation.d == 1 && input_room == inputs;
    const Pieces pieces = adjacent ? one_piece(weights_.inputs()) : Pieces{shape_.kernel.d, inputs, offsets};

    const auto corner_of = [&](size_t place) {
      const size_t stack = listed[place];
      return Corner{stack / across / down, 0, stack / across % down * tile.h, stack % across * tile.w};
    };
    for (size_t first = 0; first < stacks; first += block) {
      const size_t count = smaller(block, stacks - first);
      for (size_t i = 0; i < count; ++i) {
        for (Corner at = corner_of(first + i); at.d < depth; ++at.d) {
          const float* pixels[patch_size];
          list_pixels<const float>(x, in, inputs, at, before, {1, patch_side, patch_side}, padding, pixels);
          transform_patch<Isa>(pixels, inputs, {points + (i * depth + at.d) * input_room, point_size});
        }
      }
      for (size_t point = 0; point < patch_size; ++point) {
        packed_product<Isa>({points + point * point_size, count * out.d, starts, pieces}, weights_, point,
                            {products + point * point_size, output_room}, false);
      }
      for (size_t i = 0; i < count; ++i) {
        for (Corner at = corner_of(first + i); at.d < out.d; ++at.d) {
          float* pixels[patch_size];
          list_pixels(y, out, outputs, at, {}, tile, discarded, pixels);
          transform_tile<Isa>({products + (i * out.d + at.d) * output_room, point_size}, outputs, bias_, tile, pixels,
                              relu);
        }
      }
    }
  }

  // The addresses of a block of pixels, with `outside` in place of those beyond the edges.
  template <class T>
  static void list_pixels(T* tensor, Extents extents, size_t channels, Corner corner, Offsets before, Extents block,
                          T* outside, T** pixels) {
    const size_t d = unpadded(corner.d, before.d);
    for (size_t row = 0; row < block.h; ++row) {
      const size_t h = unpadded(corner.h + row, before.h), width = d < extents.d && h < extents.h ? extents.w : 0;
      const size_t line = ((corner.image * extents.d + d) * extents.h + h) * extents.w;
      const size_t w = unpadded(corner.w, before.w);
      T** const to = pixels + row * patch_side;
      if (w < width && w + patch_side <= width) {
        SOFIE_UNROLL
        for (size_t i = 0; i < patch_side; ++i) to[i] = tensor + (line + w + i) * channels;
      } else {
        for (size_t i = 0; i < block.w; ++i) to[i] = w + i < width ? tensor + (line + w + i) * channels : outside;
      }
    }
  }

  Offsets reversed(Offsets before) const {
    const auto other_side = [](size_t span, std::ptrdiff_t side) {
      return static_cast<std::ptrdiff_t>(span) - 1 - side;
    };
    const Extents span = shape_.span();
    return {other_side(span.d, before.d), other_side(span.h, before.h), other_side(span.w, before.w)};
  }

  void pack_slice(const double* slice, size_t input, size_t output) {
    double half[patch_side][patch_side], line[patch_side];
    for (size_t h = 0; h < shape_.kernel.h; ++h) {
      winograd::transform_kernel(slice + h * shape_.kernel.w, shape_.kernel.w, line);
      for (size_t w = 0; w < patch_side; ++w) half[w][h] = line[w];
    }
    for (size_t w = 0; w < patch_side; ++w) {
      winograd::transform_kernel(half[w], shape_.kernel.h, line);
      for (size_t h = 0; h < patch_side; ++h) {
        weights_.weight(w * patch_side + h, input, output) = static_cast<float>(line[h]);
      }
    }
  }

  ConvolutionShape shape_{};
  PackedWeights weights_;
  Buffer bias_;
  winograd::Guard guard_;
  Convolution<Method::direct> direct_;
};

}  // namespace
}  // namespace sofie_runtime
