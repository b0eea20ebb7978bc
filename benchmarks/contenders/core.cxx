// The core at its peak. For each element of its input, a call does one read if READ is defined, or else one
// multiply-add.
#include <utility>

#include "contender.hxx"

namespace {

#if defined(__AVX512F__)
constexpr std::size_t vector_bytes = 64;
#elif defined(__AVX__)
constexpr std::size_t vector_bytes = 32;
#else
constexpr std::size_t vector_bytes = 16;
#endif

using Floats = float __attribute__((vector_size(vector_bytes)));
using Bits = int __attribute__((vector_size(vector_bytes)));
constexpr std::size_t sums = 12;  // Independent of each other, so that none waits, and all in registers.

struct Core : race::Contender {
  explicit Core(std::size_t floats) : values((floats * sizeof(float) / vector_bytes + sums - 1) / sums * sums) {}

  template <std::size_t... i>
  void work(std::index_sequence<i...>) {
    Floats sum[] = {values[i]...};
    for (const Floats *next = values.data(), *end = next + values.size(); next < end; next += sums) {
#ifdef READ
      ((sum[i] = Floats(Bits(sum[i]) | Bits(next[i]))), ...);
#else
      ((sum[i] = sum[i] * factor + factor), ...);
#endif
    }
    total = (sum[i] + ...);
  }

  void run(std::size_t) override { work(std::make_index_sequence<sums>()); }
  race::Outputs outputs(std::size_t) override { return {}; }

  std::vector<Floats> values;
  Floats factor{}, total{};
};

}  // namespace

race::Contender* race::make(const char*, std::vector<Inputs>& calls) { return new Core(calls[0][0].shape[0]); }
