// Convolution on a device, as a product of the patches under the filter with its weights.
// Our own kernels read the patches straight from the image. For a library they are written out first (im2col).
#pragma once

#include "sofie/device/kernels/matmul.hxx"

namespace sofie_runtime {
namespace {
namespace device {

template <int Taps, int Stride, int Dilation>
struct Axis {
  static constexpr int taps = Taps, stride = Stride, dilation = Dilation;
};

// What a call decides about one axis.
struct Extents {
  size_t inputs;
  std::ptrdiff_t before;
  size_t outputs;
};

// Channels are counted within a group. The weights are [group, taps..., input, output].
template <size_t Groups, size_t Inputs, size_t Outputs, bool Transposed, class... Axes>
struct Filter {
  static constexpr size_t groups = Groups, inputs = Inputs, outputs = Outputs, rank = sizeof...(Axes);
  static constexpr size_t taps = (size_t{Axes::taps} * ...), depth = taps * Inputs;

  // One output pixel's row of the left factor.
  struct Patch {
    const float* image;
    int origin[rank], extent[rank];

    SOFIE_ANYWHERE float at(unsigned tap, size_t channel) const {
      constexpr int counts[] = {Axes::taps...}, strides[] = {Axes::stride...}, dilations[] = {Axes::dilation...};
      size_t pixel = 0;
      bool is_inside = true;
      unsigned later_taps = taps;
      SOFIE_DEVICE_UNROLL
      for (size_t axis = 0; axis < rank; ++axis) {
        later_taps /= counts[axis];
        const int reach = static_cast<int>(tap / later_taps % counts[axis]) * dilations[axis];
        int place = Transposed ? origin[axis] - reach : origin[axis] + reach;
        if (Transposed) place = place % strides[axis] == 0 ? place / strides[axis] : -1;
        is_inside &= static_cast<unsigned>(place) < static_cast<unsigned>(extent[axis]);
        pixel = pixel * extent[axis] + place;
      }
      return is_inside ? image[pixel * (Groups * Inputs) + channel] : 0.0f;
    }

    SOFIE_ANYWHERE float operator[](size_t k) const {
      return at(static_cast<unsigned>(k) / unsigned{Inputs}, static_cast<unsigned>(k) % unsigned{Inputs});
    }
  };

  static constexpr size_t right_stride = Outputs;
  const float *image, *weights;
  Extents extents[rank];

  SOFIE_ANYWHERE Patch left(size_t group, size_t pixel) const {
    constexpr int strides[] = {Axes::stride...};
    Patch patch;
    size_t area = 1;
    auto rest = static_cast<unsigned>(pixel);
    SOFIE_DEVICE_UNROLL
    for (size_t axis = rank; axis-- > 0;) {
      const auto count = static_cast<unsigned>(extents[axis].outputs);
      const int place = static_cast<int>(rest % count), before = static_cast<int>(extents[axis].before);
      patch.origin[axis] = Transposed ? place + before : place * strides[axis] - before;
      patch.extent[axis] = static_cast<int>(extents[axis].inputs);
      area *= extents[axis].inputs;
      rest /= count;
    }
    patch.image = image + (rest * area * Groups + group) * Inputs;
    return patch;
  }

  SOFIE_ANYWHERE const float* right(size_t group) const { return weights + group * depth * Outputs; }

  // Kernels count pixels and taps in 32 bits, which a GPU divides far faster than 64.
  void require_small(size_t pixels) const {
    constexpr size_t spans[] = {size_t{Axes::taps} * Axes::dilation...}, strides[] = {Axes::stride...};
    size_t most = larger(pixels, depth);
    for (size_t axis = 0; axis < rank; ++axis) {
      const Extents& each = extents[axis];
      most = larger(most, larger(each.inputs, each.outputs) * strides[axis] + spans[axis] + std::abs(each.before));
    }
    if (most > size_t{INT32_MAX})
      raise<std::length_error>({"A convolution has too many pixels for a device. Use smaller batches."});
  }
};

template <class Filter>
void write_patches(Workspace& work, const Filter& filter, size_t first, size_t pixels, float* patches) {
  // With enough channels, neighbouring threads share a tap, and so copy a run of memory.
  constexpr size_t pieces = Filter::inputs >= 16 ? Filter::taps : 1, length = Filter::depth / pieces;
  each(work, pixels * pieces, length, [=] SOFIE_KERNEL(size_t row, size_t column) {
    const auto patch = filter.left(0, first + row / pieces);
    patches[row * length + column] = pieces > 1 ? patch.at(static_cast<unsigned>(row % pieces), column) : patch[column];
  });
}

template <class Library, class Filter>
void library_convolution(Workspace& work, Library& queue, const Filter& filter, size_t pixels, float* result) {
  constexpr size_t most_floats = size_t{1} << 24, depth = Filter::depth, outputs = Filter::outputs;
  const size_t at_once = smaller(pixels, divide_up(most_floats, depth));
  float* const patches = Scratch<1, Library>(work, {at_once * depth})[0];
  for (size_t first = 0; first < pixels; first += at_once) {
    const size_t rows = smaller(at_once, pixels - first);
    write_patches(work, filter, first, rows, patches);
    queue.multiply({1, rows, outputs, depth}, {patches, depth, 0}, {filter.weights, outputs, 0},
                   {result + first * outputs, outputs, 0});
  }
}

template <class Filter, class Epilogue>
struct StoreConvolution {
  float* result;
  Epilogue epilogue;

  SOFIE_KERNEL void operator()(size_t group, size_t pixel, size_t output, float sum) const {
    const size_t channel = group * Filter::outputs + output;
    result[pixel * (Filter::groups * Filter::outputs) + channel] = epilogue(pixel, channel, sum);
  }
};

// The image and the result have their channels last. The epilogue's rows are pixels.
template <class Filter, class Epilogue = Unchanged>
void convolution(Workspace& work, size_t batch, const Filter& filter, float* result, const Epilogue& epilogue = {}) {
  size_t pixels = batch;
  for (const Extents& each : filter.extents) pixels *= each.outputs;
  if (pixels == 0) return;
  filter.require_small(pixels);
  // Writing patches out pays only if the library then uses each many times.
  if constexpr (Queue::has_library && Filter::groups == 1 && Filter::outputs >= fewest_for_a_tile) {
    library_convolution(work, work.queue, filter, pixels, result);
    apply_epilogue(work, pixels, Filter::outputs, result, epilogue);
  } else {
    own_product<std::integral_constant<size_t, Filter::outputs>>(
        work, {Filter::groups, pixels, Filter::outputs, Filter::depth}, filter,
        StoreConvolution<Filter, Epilogue>{result, epilogue});
  }
}

}  // namespace device
}  // namespace
}  // namespace sofie_runtime
