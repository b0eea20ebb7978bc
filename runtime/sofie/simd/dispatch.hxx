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

// A user who knows their CPUs compiles less with, say, -DSOFIE_INSTRUCTION_SETS=avx2,avx512. Only x86-64 has a choice.
constexpr bool is_compiled(Level level) {
  [[maybe_unused]] constexpr Level baseline = Level::baseline, avx2 = Level::avx2, avx512 = Level::avx512;
#if !defined(__x86_64__)
  return level == baseline;
#elif defined(SOFIE_INSTRUCTION_SETS)
  constexpr Level named[] = {SOFIE_INSTRUCTION_SETS};
  for (Level each : named) {
    if (each == level) return true;
  }
  return false;
#else
  return level <= avx512;
#endif
}

// The best level that is compiled, that the CPU has and that SOFIE_ISA allows.
[[gnu::cold, gnu::noinline]] inline Level choose_level() {
  constexpr Level least = is_compiled(Level::baseline) ? Level::baseline
                          : is_compiled(Level::avx2)   ? Level::avx2
                                                       : Level::avx512;
  const Level best = level_of_cpu();
  if (best < least) {
    raise<std::runtime_error>({"The model needs a CPU with ", name_of(least), ", but this one has only ", name_of(best),
                               ". Add ", name_of(best), " to the instruction sets that it is compiled for."});
  }
  const char* cap = std::getenv("SOFIE_ISA");
  if (!cap || !*cap) cap = name_of(best);
  Level chosen = least;
  for (Level level : {Level::baseline, Level::avx2, Level::avx512}) {
    if (level <= best && is_compiled(level)) chosen = level;
    if (std::strcmp(cap, name_of(level)) != 0) continue;
    if (level >= least) return chosen;
    raise<std::invalid_argument>(
        {"SOFIE_ISA is '", cap, "', but the model is compiled for nothing below ", name_of(least), ". Unset it."});
  }
  raise<std::invalid_argument>({"SOFIE_ISA is '", cap, "'. Set it to baseline, avx2 or avx512."});
}

// Calls function with a Baseline, an Avx2 or an Avx512.
template <class Function>
auto dispatch(Level level, const Function& function) {
#if defined(__x86_64__)
  if constexpr (is_compiled(Level::avx512)) {
    if (level == Level::avx512) return function(Avx512{});
  }
  if constexpr (is_compiled(Level::avx2)) {
    if (level == Level::avx2) return function(Avx2{});
  }
#endif
  if constexpr (is_compiled(Level::baseline)) {
    if (level == Level::baseline) return function(Baseline{});
  }
  // Weights that are packed for one set would give wrong numbers in another.
  raise<std::logic_error>({"Files that include one model differ in SOFIE_INSTRUCTION_SETS. Give them all the same."});
}

}  // namespace
}  // namespace sofie_runtime
