// Matrix products on a device: by the declared library, or by our own kernels, which take in the epilogue.
#pragma once

#include "sofie/device/kernels/map.hxx"

namespace sofie_runtime {
namespace {
namespace device {

// An epilogue takes the row and the column of an element, and its sum. Rows are counted through all the matrices.
struct Unchanged {
  SOFIE_ANYWHERE float operator()(size_t, size_t, float sum) const { return sum; }
};

template <class Epilogue>
void apply_epilogue(Workspace& work, size_t rows, size_t columns, float* sums, const Epilogue& epilogue) {
  each(work, rows, columns, [=] SOFIE_KERNEL(size_t row, size_t column) {
    sums[row * columns + column] = epilogue(row, column, sums[row * columns + column]);
  });
}

inline void apply_epilogue(Workspace&, size_t, size_t, float*, Unchanged) {}

// A group computes a square tile of the result, and each thread a patch of it, in registers.
constexpr unsigned tile_threads = 16, patch_side = 4, tile_side = tile_threads * patch_side;

struct alignas(16) Tiles {
  float left[tile_threads][tile_side + 4];  // Padded, to spread the writes over the banks.
  float right[tile_threads][tile_side];
};

// Factors has left(matrix, row), which gives something to index with k, and right(matrix), which gives the address of
// a matrix whose rows are right_stride apart. Calls finish(matrix, row, column, sum).
template <class Factors, class Finish>
void tiled_product(Workspace& work, ProductShape shape, const Factors& factors, const Finish& finish) {
  const size_t down = divide_up(shape.rows, tile_side), across = divide_up(shape.columns, tile_side);
  launch<Tiles>(work, shape.matrices * down * across, tile_threads,
                [=] SOFIE_KERNEL(const Thread& thread, Tiles& tiles) {
                  const size_t matrix = thread.group / across / down;
                  const size_t top = thread.group / across % down * tile_side,
                               first = thread.group % across * tile_side + thread.x;
                  const float* const right = factors.right(matrix);
                  decltype(factors.left(0, 0)) left[patch_side];
                  SOFIE_DEVICE_UNROLL
                  for (unsigned i = 0; i < patch_side; ++i) {
                    left[i] = factors.left(matrix, smaller(top + i * tile_threads + thread.y, shape.rows - 1));
                  }

                  float sums[patch_side][patch_side] = {};
                  for (size_t start = 0; start < shape.depth; start += tile_threads) {
                    SOFIE_DEVICE_UNROLL
                    for (unsigned i = 0; i < patch_side; ++i) {
                      const size_t column = first + i * tile_threads, k = start + thread.y;
                      tiles.left[thread.x][i * tile_threads + thread.y] =
                          start + thread.x < shape.depth ? left[i][start + thread.x] : 0.0f;
                      tiles.right[thread.y][i * tile_threads + thread.x] =
                          k < shape.depth && column < shape.columns ? right[k * factors.right_stride + column] : 0.0f;
                    }
                    thread.barrier();
                    SOFIE_DEVICE_UNROLL
                    for (unsigned k = 0; k < tile_threads; ++k) {
                      SOFIE_DEVICE_UNROLL
                      for (unsigned i = 0; i < patch_side; ++i) {
                        SOFIE_DEVICE_UNROLL
                        for (unsigned j = 0; j < patch_side; ++j) {
                          sums[i][j] = SOFIE_MATH(fma)(tiles.left[k][thread.y * patch_side + i],
                                                       tiles.right[k][j * tile_threads + thread.x], sums[i][j]);
                        }
                      }
                    }
                    thread.barrier();
                  }

                  SOFIE_DEVICE_UNROLL
                  for (unsigned i = 0; i < patch_side; ++i) {
                    SOFIE_DEVICE_UNROLL
                    for (unsigned j = 0; j < patch_side; ++j) {
                      const size_t row = top + thread.y * patch_side + i, column = first + j * tile_threads;
                      if (row < shape.rows && column < shape.columns) finish(matrix, row, column, sums[i][j]);
                    }
                  }
                });
}

// The same contract, for matrices that would leave most of a tile empty.
template <class Factors, class Finish>
void narrow_product(Workspace& work, ProductShape shape, const Factors& factors, const Finish& finish) {
  const size_t rows = shape.rows, columns = shape.columns;
  reduce<Sum, Adjacent::results>(
      work, shape.matrices * rows * columns, shape.depth, 0.0f,
      [=] SOFIE_KERNEL(size_t result, size_t k) {
        const size_t matrix = result / columns / rows;
        return factors.left(matrix, result / columns % rows)[k] *
               factors.right(matrix)[k * factors.right_stride + result % columns];
      },
      [=] SOFIE_KERNEL(size_t result, float sum) {
        finish(result / columns / rows, result / columns % rows, result % columns, sum);
      });
}

constexpr size_t fewest_for_a_tile = 8;

// Columns is fixed<> where the model fixes it, which spares compiling a kernel that it never needs.
template <class Columns, class Factors, class Finish>
void own_product(Workspace& work, ProductShape shape, const Factors& factors, const Finish& finish) {
  if constexpr (std::is_same_v<Columns, size_t> || Columns{} >= fewest_for_a_tile) {
    if (smaller(shape.rows, shape.columns) >= fewest_for_a_tile) return tiled_product(work, shape, factors, finish);
  }
  narrow_product(work, shape, factors, finish);
}

// One axis of a stack of products.
struct Stack {
  size_t count, left_stride, right_stride;
};

struct Operand {
  const float* data;
  size_t row_stride;
};

template <size_t Axes>
struct StackedFactors {
  Stack stacks[Axes];
  const float *a, *b;
  size_t left_stride, right_stride;

  SOFIE_ANYWHERE const float* left(size_t matrix, size_t row) const {
    return a + offset<true>(matrix) + row * left_stride;
  }
  SOFIE_ANYWHERE const float* right(size_t matrix) const { return b + offset<false>(matrix); }

  template <bool OfLeft>
  SOFIE_ANYWHERE size_t offset(size_t matrix) const {
    size_t sum = 0;
    for (size_t axis = Axes; axis-- > 0; matrix /= stacks[axis].count) {
      sum += (axis == 0 ? matrix : matrix % stacks[axis].count) *
             (OfLeft ? stacks[axis].left_stride : stacks[axis].right_stride);
    }
    return sum;
  }
};

// The library takes one evenly spaced axis of matrices at a time, so it is given the longest.
template <class Library, size_t Axes>
void library_product(Library& queue, ProductShape shape, const StackedFactors<Axes>& factors, float* c) {
  size_t longest = 0, inner = 1;
  for (size_t axis = 1; axis < Axes; ++axis)
    longest = factors.stacks[axis].count > factors.stacks[longest].count ? axis : longest;
  for (size_t axis = longest + 1; axis < Axes; ++axis) inner *= factors.stacks[axis].count;
  const Stack& stack = factors.stacks[longest];
  const size_t area = shape.rows * shape.columns;
  // A matrix of one row has no stride, but the library checks that it is given a possible one.
  const size_t left_stride = larger(factors.left_stride, shape.depth),
               right_stride = larger(factors.right_stride, shape.columns);
  for (size_t outer = 0; outer < shape.matrices; outer += stack.count * inner) {
    for (size_t matrix = outer; matrix < outer + inner; ++matrix) {
      queue.multiply({stack.count, shape.rows, shape.columns, shape.depth},
                     {factors.left(matrix, 0), left_stride, stack.left_stride},
                     {factors.right(matrix), right_stride, stack.right_stride},
                     {c + matrix * area, shape.columns, inner * area});
    }
  }
}

template <class Epilogue>
struct StoreProduct {
  float* c;
  size_t rows, columns;
  Epilogue epilogue;

  SOFIE_KERNEL void operator()(size_t matrix, size_t row, size_t column, float sum) const {
    c[(matrix * rows + row) * columns + column] = epilogue(matrix * rows + row, column, sum);
  }
};

template <class T>
void clear(Workspace& work, size_t count, T* c) {
  each(work, 1, count, [=] SOFIE_KERNEL(size_t, size_t element) { c[element] = 0; });
}

// c = epilogue(a * b), for each matrix of the stacks. c is contiguous.
template <size_t Axes, class Columns, class Epilogue = Unchanged>
void matmul(Workspace& work, const Stack (&stacks)[Axes], size_t rows, Columns columns, size_t depth, Operand a,
            Operand b, float* c, const Epilogue& epilogue = {}) {
  StackedFactors<Axes> factors{{}, a.data, b.data, a.row_stride, b.row_stride};
  ProductShape shape{1, rows, columns, depth};
  for (size_t axis = 0; axis < Axes; ++axis) {
    factors.stacks[axis] = stacks[axis];
    shape.matrices *= stacks[axis].count;
  }
  if (shape.matrices * rows * columns == 0) return;
  if constexpr (Queue::has_library) {
    depth == 0 ? clear(work, shape.matrices * rows * columns, c) : library_product(work.queue, shape, factors, c);
    apply_epilogue(work, shape.matrices * rows, columns, c, epilogue);
  } else {
    own_product<Columns>(work, shape, factors, StoreProduct<Epilogue>{c, rows, columns, epilogue});
  }
}

}  // namespace device
}  // namespace
}  // namespace sofie_runtime
