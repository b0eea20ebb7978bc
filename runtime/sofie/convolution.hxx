// Convolutions over tensors whose channels come last. docs/convolution.md describes the methods.
#pragma once

#include "convolution_depthwise.hxx"
#include "convolution_direct.hxx"
#include "convolution_planar.hxx"
#include "convolution_scatter.hxx"
#include "convolution_winograd.hxx"

namespace sofie_runtime {
namespace {

// Winograd's transforms must be shared by enough channels, and its larger weights by enough tiles.
constexpr bool winograd_pays(const ConvolutionShape& shape) {
  if (shape.inputs < 8 || shape.outputs < 8) return false;
  const size_t floats = patch_size * shape.kernel.d * shape.inputs * shape.outputs;
  constexpr size_t megabyte = (1 << 20) / sizeof(float);
  if (shape.image.h == 0 || shape.image.w == 0) return floats <= 4 * megabyte;

  const size_t tiles = divide_up(shape.image.h, winograd::outputs_for(shape.kernel.h)) *
                       divide_up(shape.image.w, winograd::outputs_for(shape.kernel.w));
  const size_t direct_products = shape.image.h * shape.image.w * shape.kernel.h * shape.kernel.w;
  return 2 * tiles * patch_size <= direct_products && tiles >= 9 && floats <= tiles * megabyte * 3 / 4;
}

// The planar method computes whole padded lines, so most of a line should be wanted.
constexpr bool planar_pays(const ConvolutionShape& shape) {
  return shape.image.w == 0 || shape.image.w >= 2 * (shape.span().w - 1);
}

constexpr Method method_for(const ConvolutionShape& shape) {
  if (winograd_can_run(shape) && winograd_pays(shape)) return Method::winograd;
  if (shape.transposed) return Method::scatter;
  if (planar_can_run(shape) && planar_pays(shape)) return Method::planar;
  if (shape.groups > 1 && shape.groups == shape.inputs && shape.groups == shape.outputs) return Method::depthwise;
  return Method::direct;
}

}  // namespace
}  // namespace sofie_runtime
