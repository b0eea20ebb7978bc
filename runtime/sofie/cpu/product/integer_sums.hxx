// The sums of (x - its zero point) * (weight - its zero point), exact modulo 2^32. Every layer shares these kernels.
//
// VNNI multiplies the bytes as they are. With a for x's zero point and b for the weights', the sum is then
//   sum(x * weight) - a * sum(weight) - b * sum(x - a).
#pragma once

#include "sofie/cpu/product/integer_layer.hxx"
#include "sofie/cpu/product/register_tile.hxx"

namespace sofie_runtime {
namespace {

// Some rows of x, and room for their work. Each row of `words` and of `sums` is filled up to whole vectors.
struct IntegerBlock {
  const IntegerLayer& layer;
  Quantised x;
  size_t first, rows;
  std::uint32_t *words, *sums;
};

// to = (from ^ flip) - zero, in pieces of which the last may overlap the one before.
template <size_t Piece, class Term>
SOFIE_INLINE inline void copy_terms(const std::uint8_t* from, size_t count, std::uint8_t flip, Term zero, char* to) {
  if constexpr (Piece > 1) {
    if (count < Piece) return copy_terms<Piece / 4>(from, count, flip, zero, to);
  }
  for (size_t next = 0; next < count; next += Piece) {
    const size_t first = smaller(next, count - Piece);
    typename Vec<std::uint8_t, Piece>::Lanes bytes;
    std::memcpy(&bytes, from + first, sizeof bytes);
    const auto terms = __builtin_convertvector(bytes ^ flip, typename Vec<Term, Piece>::Lanes) - zero;
    std::memcpy(to + first * sizeof(Term), &terms, sizeof terms);
  }
}

// Copies each row as words like the weights', with zeros after it.
template <class Isa, bool Vnni>
SOFIE_INLINE inline void make_words(const IntegerBlock& block) {
  using Term = std::conditional_t<Vnni, std::uint8_t, std::int16_t>;
  const Quantised x = block.x;
  const size_t inputs = block.layer.inputs, stride = round_up(block.layer.words, Isa::width);
  std::uint32_t* to = block.words;
  for (size_t row = block.first, end = row + block.rows; row < end; ++row, to += stride) {
    Bits<Isa::width>(0u).store(to + stride - Isa::width);
    const auto zero = static_cast<Term>(Vnni ? 0 : x.zero(row));
    copy_terms<Vnni ? 64 : 16>(x.values + row * inputs, inputs, x.flip, zero, reinterpret_cast<char*>(to));
  }
}

// Vectors panels from `column` on, for as many whole tiles as there are from `row` on. It moves `row` past them.
template <class Isa, bool Vnni, size_t Rows, size_t Vectors>
SOFIE_INLINE inline void integer_tiles(const IntegerBlock& block, size_t column, size_t& row) {
  const size_t first = row, end = block.rows - (block.rows - row) % Rows;
  if (first == end) return;
  row = end;
  Isa::run([&block, column, first, end]() SOFIE_INLINE {
    using V = Bits<Isa::width>;
    using Tile = RegisterTile<Isa, Rows, Vectors>;
    const size_t words = block.layer.words, panel_size = (IntegerLayer::heading + words) * V::width;
    const size_t x_stride = round_up(words, V::width), y_stride = round_up(block.layer.outputs, V::width);
    const std::uint32_t* const panels = block.layer.panel(column);
    const V minus_zero(Vnni ? static_cast<std::uint32_t>(-block.x.zero(block.first)) : 0u);
    for (size_t top = first; top < end; top += Rows) {
      const std::uint32_t* const x = block.words + top * x_stride;
      V sums[Rows][Vectors];
      Tile::for_each([&](size_t r, size_t v)
                         SOFIE_INLINE { sums[r][v] = V(V::load(panels + v * panel_size).lanes * minus_zero.lanes); });
      SOFIE_LONG_BODY
      for (size_t k = 0; k < words; ++k) {
        V weights[Vectors];
        SOFIE_UNROLL
        for (size_t v = 0; v < Vectors; ++v) {
          const V loaded = V::load(panels + v * panel_size + (IntegerLayer::heading + k) * V::width);
          weights[v] = to_bits(rounded(from_bits(loaded)));  // Or GCC would load them again for each row.
        }
        Tile::for_each([&](size_t r, size_t v) SOFIE_INLINE {
          if constexpr (Vnni) {
            sums[r][v] = add_quads(sums[r][v], V(x[r * x_stride + k]), weights[v]);
          } else {
            sums[r][v] = add_pairs(sums[r][v], V(x[r * x_stride + k]), weights[v]);
          }
        });
      }
      std::uint32_t* const y = block.sums + top * y_stride + column;
      Tile::for_each([&](size_t r, size_t v) SOFIE_INLINE { sums[r][v].store(y + r * y_stride + v * V::width); });
    }
  });
}

// A few panels at a time, which stay in the cache while all the rows pass. Single panels take the last columns.
template <class Isa, bool Vnni, size_t Vectors>
void integer_strips(const IntegerBlock& block, size_t column) {
  constexpr size_t width = Vectors * Isa::width;
  for (; column + width - Isa::width < block.layer.outputs; column += width) {
    size_t row = 0;
    integer_tiles<Isa, Vnni, 6, Vectors>(block, column, row);
    if constexpr (!is_fallback<Isa>) integer_tiles<Isa, Vnni, 2, Vectors>(block, column, row);
    integer_tiles<Isa, Vnni, 1, Vectors>(block, column, row);
  }
  if constexpr (Vectors > 1) integer_strips<Isa, Vnni, 1>(block, column);
}

// VNNI's tiles take all rows to have the first one's zero point, and the weights to have none. This adds the rest.
template <class Isa>
SOFIE_INLINE inline void take_off_zero_points(const IntegerBlock& block) {
  using V = Bits<Isa::width>;
  const IntegerLayer& layer = block.layer;
  const size_t x_stride = round_up(layer.words, V::width), y_stride = round_up(layer.outputs, V::width);
  for (size_t row = 0; row < block.rows; ++row) {
    V parts(0u);
    for (size_t word = 0; word < x_stride; word += V::width) {
      parts = add_quads(parts, V::load(block.words + row * x_stride + word), V(0x01010101u));
    }
    const auto zero = static_cast<std::uint32_t>(block.x.zero(block.first + row));
    std::uint32_t total = 0u - zero * static_cast<std::uint32_t>(layer.inputs);
    for (size_t lane = 0; lane < V::width; ++lane) total += parts.lanes[lane];
    const V row_sum(total), excess(zero - static_cast<std::uint32_t>(block.x.zero(block.first)));
    for (size_t column = 0; column < y_stride; column += V::width) {
      std::uint32_t* const y = block.sums + row * y_stride + column;
      const V weight_sums = V::load(layer.panel(column)), weight_zeros = V::load(layer.panel(column) + V::width);
      V(V::load(y).lanes - excess.lanes * weight_sums.lanes - row_sum.lanes * weight_zeros.lanes).store(y);
    }
  }
}

template <class Isa, bool Vnni = Isa::width == 16>
[[gnu::noinline]] void integer_sums(const IntegerBlock& block) {
  if constexpr (Vnni) {
    if (!block.layer.vnni) return integer_sums<Isa, false>(block);
  }
  Isa::run([&block]() SOFIE_INLINE { make_words<Isa, Vnni>(block); });
  integer_strips<Isa, Vnni, Isa::accumulators / 6>(block, 0);
  if constexpr (Vnni) {
    if (block.layer.has_zero_points || block.x.zero_stride != 0) {
      Isa::run([&block]() SOFIE_INLINE { take_off_zero_points<Isa>(block); });
    }
  }
}

}  // namespace
}  // namespace sofie_runtime
