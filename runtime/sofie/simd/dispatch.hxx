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

#if defined(__x86_64__)
struct CpuidLeaf {
  unsigned eax, ebx, ecx, edx;
};

inline CpuidLeaf cpuid(unsigned leaf) {
  CpuidLeaf to;
  asm("cpuid" : "=a"(to.eax), "=b"(to.ebx), "=c"(to.ecx), "=d"(to.edx) : "a"(leaf), "c"(0));
  return to;
}

constexpr bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

// A level needs all that its `target` attribute implies, and a hypervisor can hide each feature by itself.
// ROOT's interpreter cannot link the table behind __builtin_cpu_supports.
inline Level ask_cpu() {
  constexpr unsigned sse3 = 1u << 0, ssse3 = 1u << 9, fma = 1u << 12, sse4_1 = 1u << 19, sse4_2 = 1u << 20,
                     popcnt = 1u << 23, osxsave = 1u << 27, avx = 1u << 28, f16c = 1u << 29;
  constexpr unsigned avx2 = 1u << 5, avx512f = 1u << 16, avx512dq = 1u << 17, avx512bw = 1u << 30, avx512vl = 1u << 31;
  constexpr unsigned ymm_state = 0x06, zmm_state = 0xe0;

  // Intel's CPUs answer for a leaf beyond their highest with the data of that one.
  if (cpuid(0).eax < 7) return Level::baseline;
  const unsigned first = cpuid(1).ecx;
  if (!has_all(first, sse3 | ssse3 | fma | sse4_1 | sse4_2 | popcnt | osxsave | avx)) return Level::baseline;
  // The registers that the operating system preserves. Without OSXSAVE the instruction faults, so it must not move.
  unsigned saved;
  asm volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  const unsigned seventh = cpuid(7).ebx;
  if (!has_all(saved, ymm_state) || !has_all(seventh, avx2)) return Level::baseline;
  const bool avx512 = has_all(seventh, avx512f | avx512dq | avx512bw | avx512vl) && has_all(first, f16c);
  return avx512 && has_all(saved, zmm_state) ? Level::avx512 : Level::avx2;
}
#else
inline Level ask_cpu() { return Level::baseline; }
#endif

// In a virtual machine each CPUID takes microseconds, so ask once. Threads that race get the same answer.
inline Level level_of_cpu() {
  static int known = -1;
  if (__atomic_load_n(&known, __ATOMIC_RELAXED) < 0) {
    __atomic_store_n(&known, static_cast<int>(ask_cpu()), __ATOMIC_RELAXED);
  }
  return static_cast<Level>(__atomic_load_n(&known, __ATOMIC_RELAXED));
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
