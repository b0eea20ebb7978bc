// Chooses the instruction set at run time, so that one binary serves a grid of mixed CPUs.
#pragma once

#include "error.hxx"
#include "isa_avx2.hxx"
#include "isa_avx512.hxx"
#include "isa_baseline.hxx"

namespace sofie_runtime {
namespace {

enum class Level { baseline, avx2, avx512 };

inline const char* name_of(Level level) {
  return level == Level::avx512 ? "avx512" : level == Level::avx2 ? "avx2" : "baseline";
}

inline Level level_of_cpu() {
#if defined(__x86_64__)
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
