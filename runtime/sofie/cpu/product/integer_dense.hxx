// A dense layer of 8-bit integers. A block of rows is summed in int32, and finished while it is still in the cache.
#pragma once

#include "sofie/cpu/integers.hxx"
#include "sofie/cpu/map.hxx"
#include "sofie/cpu/product/integer_sums.hxx"

namespace sofie_runtime {
namespace {

constexpr size_t rows_in_integer_block = 24;

// Every layer shares it, so it does not know the type of the epilogue that it hands to `finish`. x is contiguous.
template <class Isa>
[[gnu::noinline]] void for_each_integer_block(size_t rows, const Quantised& x, const IntegerLayer& layer,
                                              void (*finish)(const void*, const IntegerBlock&), const void* epilogue) {
  const size_t most = smaller(rows, rows_in_integer_block);
  const Scratch<2, IntegerLayer> scratch(
      {most * round_up(layer.words, Isa::width), most * round_up(layer.outputs, Isa::width)});
  for (size_t first = 0; first < rows; first += most) {
    const IntegerBlock block{
        layer, x, first, smaller(most, rows - first), scratch.as<std::uint32_t>(0), scratch.as<std::uint32_t>(1)};
    integer_sums<Isa>(block);
    finish(epilogue, block);
  }
}

// Calls epilogue(cursor, sums) over the whole result. The epilogue stores what it makes of them.
template <class Layout, size_t Outputs, class Epilogue>
void integer_dense(size_t rows, const Quantised& x, const IntegerLayer& layer, const Epilogue& epilogue) {
  using Isa = typename Layout::Isa;
  const auto finish = [](const void* given, const IntegerBlock& block) {
    const std::uint32_t* const sums = block.sums;
    map<Layout>(block.rows, fixed<Outputs>,
                [sums, first = block.first, local = *static_cast<const Epilogue*>(given)](auto at) SOFIE_INLINE {
                  const auto sum = Bits<Isa::width>::load(sums + at.row * round_up(Outputs, Isa::width) + at.column);
                  at.row += first;
                  local(at, sum);
                });
  };
  for_each_integer_block<Isa>(rows, x, layer, finish, &epilogue);
}

}  // namespace
}  // namespace sofie_runtime
