// What all methods of convolution share: their interface and the description of a layer.
#pragma once

#include "sofie/simd/vec.hxx"

namespace sofie_runtime {
namespace {

// Tensors are [batch, d, h, w, channels]. An image of fewer dimensions has leading extents of 1.
struct Extents {
  size_t d, h, w;

  constexpr size_t volume() const { return d * h * w; }
};

struct Offsets {
  std::ptrdiff_t d, h, w;
};

struct ConvolutionShape {
  size_t groups, inputs, outputs;  // channels, over all groups
  Extents kernel, stride, dilation;
  Extents image;  // the input's extents where they are fixed, else 0: only a hint for choosing a method
  bool transposed;

  constexpr size_t group_inputs() const { return inputs / groups; }
  constexpr size_t group_outputs() const { return outputs / groups; }

  // The size of the window that a dilated kernel covers.
  constexpr Extents span() const {
    return {(kernel.d - 1) * dilation.d + 1, (kernel.h - 1) * dilation.h + 1, (kernel.w - 1) * dilation.w + 1};
  }
};

// The index that lies `before` places ahead of `position`. A negative one wraps around to a huge number,
// so one comparison with an extent tests both edges.
constexpr size_t unpadded(size_t position, std::ptrdiff_t before) { return position - static_cast<size_t>(before); }

enum class Method { direct, depthwise, planar, winograd, scatter };

// Each method is a specialisation with these two members:
//
//   void pack(Level level, const ConvolutionShape& shape, const float* weights, const float* bias);
//
// The weights are in ONNX's order: [outputs, inputs / groups, kernel...], or if transposed
// [inputs, outputs / groups, kernel...]. The bias may be null.
//
//   template <class Isa>
//   void run(size_t batch, Extents in, Offsets before, Extents out, const float* x, float* y, bool relu) const;
//
// Output o reads input o * stride + k * dilation - before, which is zero outside the image.
// If transposed, input i adds to output i * stride + k * dilation - before.
template <Method>
struct Convolution;

}  // namespace
}  // namespace sofie_runtime
