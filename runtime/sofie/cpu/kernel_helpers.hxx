// Small tools for kernels whose sizes are known only at run time.
#pragma once

#include "sofie/cpu/layout.hxx"

namespace sofie_runtime {
namespace {

// at_least(x, relu_floor(relu)) is a ReLU or nothing, without a branch.
constexpr float relu_floor(bool relu) { return relu ? 0.0f : -__builtin_inff(); }

// Calls visit(cursor) for the vectors of a row. The whole ones get code of their own, without masks.
template <class Isa, class Visit>
SOFIE_INLINE inline void for_each_vector(size_t count, const Visit& visit) {
  size_t first = 0;
  for (; first + Isa::width <= count; first += Isa::width) visit(RowCursor<Isa, Fixed<Isa::width>>{0, first, {}});
  if (first < count) visit(RowCursor<Isa, size_t>{0, first, count - first});
}

// Isa::run on a local copy. A store might change the original's captures, so they would be read again after each.
template <class Isa, class Kernel>
SOFIE_INLINE inline void run_copy_of(const Kernel& kernel) {
  Isa::run([&kernel]() SOFIE_INLINE {
    const Kernel copy = kernel;
    copy();
  });
}

// Keeps a pointer in a register. GCC would otherwise add up its parts again at every use.
template <class T>
SOFIE_INLINE inline const T* opaque(const T* pointer) {
  asm("" : "+r"(pointer));
  return pointer;
}

}  // namespace
}  // namespace sofie_runtime
