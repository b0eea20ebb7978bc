// The system headers, macros and build checks that the whole runtime shares.
// No other header that --header-only copies includes a system header, so it can wrap them in a namespace.
// Each costs every model compile time, which is why built-ins stand in for <cmath> and <immintrin.h>.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

// The binding of a device back end defines these macros before it includes this file.
#ifdef SOFIE_ON_DEVICE
#include <map>
#include <mutex>
#else
#ifdef __aarch64__
#include <arm_neon.h>
#endif

// Marks a function that device kernels call too.
#define SOFIE_ANYWHERE

// A function of <cmath>, as such a function may call it.
#define SOFIE_MATH(name) __builtin_##name
#endif

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__) || __FINITE_MATH_ONLY__
#error "-Ofast and -ffast-math change a model's results. Compile this file with -fno-fast-math after them."
#endif

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Weights are stored little-endian; big-endian targets are not supported."
#endif

// Through libstdc++'s wrappers, a program links without -pthread even before glibc 2.34.
#ifdef __GLIBCXX__
#define SOFIE_PTHREAD(name, ...) (__gthread_active_p() ? __gthread_##name(__VA_ARGS__) : -1)
#else
#define SOFIE_PTHREAD(name, ...) pthread_##name(__VA_ARGS__)
#endif

// Generic code has no instruction set of its own. It takes that of the kernel it is inlined into.
// GCC's `flatten` sees to that by itself, and optimises the code once there, not again at each level of inlining.
#if defined(__clang__) || defined(SOFIE_ON_DEVICE)
#define SOFIE_INLINE __attribute__((always_inline))
#else
#define SOFIE_INLINE
#endif

// For long lists of calls, where GCC spends long on these passes. A kernel runs about 5% slower without them.
// Before version 12, the attribute would also undo flags from the command line.
#if defined(__clang__) || defined(SOFIE_ON_DEVICE) || __GNUC__ < 12
#define SOFIE_FEWER_PASSES
#else
#define SOFIE_FEWER_PASSES                                                                                             \
  __attribute__((optimize("no-tree-pre,no-code-hoisting,no-tree-pta,no-tree-vrp,no-tree-vectorize,no-tree-tail-merge", \
                          "no-store-merging,no-gcse,no-rerun-cse-after-loop,no-schedule-insns2")))
#endif

// A loop over registers must be unrolled whole, or they become an array in memory.
#define SOFIE_UNROLL _Pragma("GCC unroll 32")

// ROOT's interpreter spills every register at the end of a loop's body, so there an inner loop needs a long one.
#ifdef __CLING__
#define SOFIE_LONG_BODY _Pragma("unroll 16")
#else
#define SOFIE_LONG_BODY
#endif

// For these versions of Clang, 512-bit registers are a feature of their own, which the command line may turn off, as
// -march=native does in 18.1.5 on a CPU without them. The others would ignore a whole attribute that names it.
#if defined(__clang__) && __clang_major__ >= 18 && __clang_major__ <= 21
#define SOFIE_EVEX512 ",evex512"
#else
#define SOFIE_EVEX512
#endif

// simd/dispatch.hxx asks the CPU for all that these imply.
#define SOFIE_AVX2 gnu::target("avx2,fma")
#define SOFIE_AVX512 gnu::target("avx2,fma,avx512f,avx512dq,avx512bw,avx512vl" SOFIE_EVEX512)
