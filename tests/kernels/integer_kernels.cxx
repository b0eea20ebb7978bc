// Compares the integer dense layer with plain loops, on every kernel that this CPU has. It prints their names.
#include <cstdio>
#include <vector>

#include "sofie/cpu/product/integer_dense.hxx"

namespace {
using namespace sofie_runtime;

std::uint32_t state = 1;
size_t below(size_t end) { return ((state = state * 1664525u + 1013904223u) >> 8) % end; }

// The ends of the range are what would saturate a sum of two products in 16 bits.
template <class Byte>
std::vector<Byte> bytes(size_t count, bool extreme) {
  constexpr int lowest = std::is_signed_v<Byte> ? -128 : 0;
  std::vector<Byte> values(count);
  for (Byte& value : values)
    value = static_cast<Byte>(lowest + static_cast<int>(extreme ? 255 * below(2) : below(256)));
  return values;
}

// None, one for all lines, or one for each.
template <class Byte>
struct ZeroPoints {
  size_t kind = below(3);
  std::vector<Byte> values;

  ZeroPoints(size_t lines, bool extreme) : values(bytes<Byte>(kind == 2 ? lines : 1, extreme)) {}
  int operator[](size_t line) const { return kind == 0 ? 0 : values[line * (kind / 2)]; }
  Quantised of(const std::vector<Byte>& data) const { return {data.data(), kind ? values.data() : nullptr, kind / 2}; }
};

template <class X, class W>
bool is_exact(Level level, bool vnni, size_t rows, size_t inputs, size_t outputs) {
  const bool extreme = below(2), outputs_first = below(2);
  const auto x = bytes<X>(rows * inputs, extreme);
  const auto weights = bytes<W>(inputs * outputs, extreme);
  const ZeroPoints<X> x_zero(rows, extreme);
  const ZeroPoints<W> weight_zero(outputs, extreme);
  const size_t input_stride = outputs_first ? 1 : outputs, output_stride = outputs_first ? inputs : 1;
  IntegerLayer layer;
  layer.pack(level, inputs, outputs, weight_zero.of(weights), input_stride, output_stride, vnni);

  std::vector<std::uint32_t> sums;
  const auto keep = [](const void* to, const IntegerBlock& block) {
    auto& all = **static_cast<std::vector<std::uint32_t>* const*>(to);
    const size_t stride = round_up(block.layer.outputs, width_of(choose_level()));
    for (size_t row = 0; row < block.rows; ++row) {
      all.insert(all.end(), block.sums + row * stride, block.sums + row * stride + block.layer.outputs);
    }
  };
  const auto* const address = &sums;
  dispatch(level, [&](auto isa) { for_each_integer_block<decltype(isa)>(rows, x_zero.of(x), layer, keep, &address); });

  bool same = layer.vnni == vnni && sums.size() == rows * outputs;
  for (size_t i = 0; same && i < sums.size(); ++i) {
    const size_t row = i / outputs, output = i % outputs;
    std::int64_t sum = 0;
    for (size_t k = 0; k < inputs; ++k) {
      sum += (x[row * inputs + k] - x_zero[row]) *
             (weights[k * input_stride + output * output_stride] - weight_zero[output]);
    }
    same = sums[i] == static_cast<std::uint32_t>(sum);
  }
  if (!same) std::printf("wrong for %zu x %zu x %zu\n", rows, inputs, outputs);
  return same;
}

}  // namespace

int main() {
  const Level level = choose_level();
  bool right = true;
  for (bool vnni : {false, true}) {
    if (vnni && !has_vnni(level)) continue;
    std::puts(vnni ? "vnni" : name_of(level));
    for (auto test : {is_exact<std::int8_t, std::int8_t>, is_exact<std::int8_t, std::uint8_t>,
                      is_exact<std::uint8_t, std::int8_t>, is_exact<std::uint8_t, std::uint8_t>}) {
      for (int turn = 0; turn < 25; ++turn) {
        const size_t rows = below(turn % 2 ? 4 : 56), inputs = 1 + below(turn % 3 ? 20 : 140);
        right &= test(level, vnni, rows, inputs, 1 + below(turn % 5 ? 36 : 150));
      }
      right &= test(level, vnni, 2, 150001, 2);  // Long enough to wrap round.
    }
  }
  return !right;
}
