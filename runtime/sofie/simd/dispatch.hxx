// Chooses the instruction set at run time, so that one binary serves a grid of mixed CPUs.
#pragma once

#include "sofie/core/error.hxx"
#include "sofie/simd/avx2.hxx"
#include "sofie/simd/avx512.hxx"
#include "sofie/simd/baseline.hxx"

namespace sofie_runtime {
namespace {

enum class Level { baseline, avx2, avx512 };

inline const char* name_of(Level level) {
  return level == Level::avx512 ? "avx512" : level == Level::avx2 ? "avx2" : "baseline";
}

inline Level level_of_cpu() {
#if defined(__x86_64__) && defined(__CLING__)
  // ROOT's interpreter cannot link the table behind __builtin_cpu_supports, so ask the CPU.
  const auto has = [](unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; };
  unsigned a, b, c, d;
  asm("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(1), "c"(0));
  if (has(c, 1u << 12 | 1u << 27 | 1u << 28)) {  // FMA, XGETBV, AVX
    // The registers that the operating system preserves.
    unsigned saved;
    asm volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    asm("cpuid" : "=a"(a), "=b"(b), "=c"(c), "=d"(d) : "a"(7), "c"(0));
    const bool avx512 = has(saved, 0xe0) && has(b, 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31);  // F, DQ, BW, VL
    if (has(saved, 0x6) && has(b, 1u << 5)) return avx512 ? Level::avx512 : Level::avx2;
  }
#elif defined(__x86_64__)
  __builtin_cpu_init();  // A Session may be a global, built before the constructor that normally calls this.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
    return avx512 ? Level::avx512 : Level::avx2;
  }
#endif
  return Level::baseline;
}

// The best level that the CPU has and SOFIE_ISA allows.
inline Level choose_level() {
  const Level best = level_of_cpu();
  const char* cap = std::getenv("SOFIE_ISA");
  if (!cap || !*cap) return best;
  for (Level level : {Level::baseline, Level::avx2, Level::avx512}) {
    if (std::strcmp(cap, name_of(level)) == 0) return level < best ? level : best;
  }
  raise<std::invalid_argument>({"SOFIE_ISA is '", cap, "'. Set it to baseline, avx2 or avx512."});
}

// Calls function with a Baseline, an Avx2 or an Avx512.
template <class Function>
auto dispatch([[maybe_unused]] Level level, const Function& function) {
#if defined(SOFIE_ONLY_ISA)  // The long test suites define it, to compile a third of the code.
  return function(SOFIE_ONLY_ISA{});
#else
#if defined(__x86_64__)
  if (level == Level::avx512) return function(Avx512{});
  if (level == Level::avx2) return function(Avx2{});
#endif
  return function(Baseline{});
#endif
}

}  // namespace
}  // namespace sofie_runtime
