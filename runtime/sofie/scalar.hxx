// Element-wise functions of single values, for every type. None has undefined behaviour: integers wrap round.
// A float32 gets the same bits from these as from the vector functions.
#pragma once

#include "half.hxx"
#include "trigonometry.hxx"

namespace sofie_runtime {
namespace {

[[noreturn, gnu::cold, gnu::noinline]] inline void out_of_range(std::int64_t index, size_t extent, const char* place) {
  raise<std::out_of_range>({place, ": index ", Decimal(index), " is outside an axis of size ", Decimal(extent), "."});
}

// A position along an axis, where a negative one counts from the end.
SOFIE_INLINE inline size_t checked(std::int64_t index, size_t extent, const char* place) {
  const size_t position = static_cast<size_t>(index) + (index < 0 ? extent : 0);
  if (position >= extent) out_of_range(index, extent, place);
  return position;
}

namespace scalar {

// Out of line, so that no access is moved into another kernel, which may use the same memory as another type.
template <class Kernel>
[[gnu::noinline]] void run(const Kernel& kernel) {
  const Kernel local = kernel;
  local();
}

template <class T>
constexpr bool is_float = std::is_floating_point_v<T>;

template <class T>
std::uint64_t wide(T x) {
  return static_cast<std::uint64_t>(x);
}

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

template <class T>
T add(T a, T b) {
  if constexpr (is_float<T>) return a + b;
  return static_cast<T>(wide(a) + wide(b));
}

template <class T>
T subtract(T a, T b) {
  return static_cast<T>(wide(a) - wide(b));
}

template <class T>
T multiply(T a, T b) {
  if constexpr (is_float<T>) return rounded_product(a, b);
  return static_cast<T>(wide(a) * wide(b));
}

template <class T>
T negate(T x) {
  if constexpr (is_float<T>) return -x;
  return subtract(T{0}, x);
}

// The lowest integer divided by -1 does not fit, and traps on x86.
template <class T>
bool divides_safely(T divisor) {
  if (divisor == 0) raise<std::domain_error>({"The model divides an integer by zero. Check its inputs."});
  return !is_negative(divisor) || divisor != static_cast<T>(-1);
}

template <class T>
T divide(T a, T b) {
  return divides_safely(b) ? static_cast<T>(a / b) : negate(a);
}

template <class T>
T fmod(T a, T b) {
  if constexpr (is_float<T>) {
    return static_cast<T>(__builtin_fmod(a, b));
  } else {
    return divides_safely(b) ? static_cast<T>(a % b) : T{0};
  }
}

template <class T>
T pow(T base, T exponent) {
  if constexpr (is_float<T>) {
    return exponent == 2 ? multiply(base, base) : static_cast<T>(__builtin_pow(base, exponent));
  } else {
    T result = 1;
    // Only 1 and -1 have whole negative powers. The others' round to 0.
    if (is_negative(exponent)) base = divide(result, base);
    for (auto bits = wide(exponent); bits != 0; bits >>= 1, base = multiply(base, base)) {
      if (bits & 1) result = multiply(result, base);
    }
    return result;
  }
}

template <class T>
T abs(T x) {
  if constexpr (is_float<T>) return static_cast<T>(__builtin_fabs(x));
  return is_negative(x) ? negate(x) : x;
}

template <class T>
T maximum(T a, T b) {
  return a < b || b != b ? b : a;
}

template <class T>
T minimum(T a, T b) {
  return b < a || b != b ? b : a;
}

template <class T>
T relu(T x) {
  return is_negative(x) ? T{0} : x;
}

template <class T>
bool less(T a, T b) {
  return a < b;
}

template <class T>
bool less_equal(T a, T b) {
  return a <= b;
}

template <class T>
bool equal(T a, T b) {
  return a == b;
}

template <class To, class From>
To cast(From x) {
  if constexpr (is_float<From> && !is_float<To>) {
    constexpr To highest = static_cast<To>(~std::uint64_t{0} >> (64 - 8 * sizeof(To) + std::is_signed_v<To>));
    constexpr To lowest = static_cast<To>(~highest);
    if (x != x) return 0;
    if (x >= static_cast<From>(highest)) return highest;
    if (x <= static_cast<From>(lowest)) return lowest;
  }
  return static_cast<To>(x);
}

template <class To, class From>
To bit_cast(From x) {
  static_assert(sizeof(To) == sizeof(From));
  To result;
  std::memcpy(&result, &x, sizeof result);
  return result;
}

template <class T>
T bit_and(T a, T b) {
  return static_cast<T>(a & b);
}

template <class T>
T bit_or(T a, T b) {
  return static_cast<T>(a | b);
}

template <class T>
T bit_xor(T a, T b) {
  return static_cast<T>(a ^ b);
}

template <class T>
T bit_not(T x) {
  if constexpr (std::is_same_v<T, bool>) return !x;
  return static_cast<T>(~wide(x));
}

// A count that is negative or not below the width shifts every bit out.
template <class T>
T shift_left(T x, T count) {
  return wide(count) < 8 * sizeof(T) ? static_cast<T>(wide(x) << wide(count)) : T{0};
}

template <class T>
T shift_right(T x, T count) {
  return static_cast<T>(wide(count) < 8 * sizeof(T) ? x >> wide(count) : is_negative(x) ? ~T{0} : 0);
}

template <class T>
T copy_sign(T magnitude, T sign) {
  return static_cast<T>(__builtin_copysign(magnitude, sign));
}

// A float goes through the vector function. A double takes the formula.
#define SOFIE_OF_FLOATS(name, formula)                   \
  template <class T>                                     \
  T name(T x) {                                          \
    if constexpr (std::is_same_v<T, float>) {            \
      return sofie_runtime::name(Vec<T, 4>(x)).lanes[0]; \
    } else {                                             \
      return formula;                                    \
    }                                                    \
  }
#define SOFIE_AS_IN_C(name) SOFIE_OF_FLOATS(name, __builtin_##name(x))

SOFIE_OF_FLOATS(round, __builtin_nearbyint(x))
SOFIE_OF_FLOATS(round_to_float16, x)
SOFIE_OF_FLOATS(round_to_bfloat16, x)
SOFIE_OF_FLOATS(sigmoid, (x < 0 ? __builtin_exp(x) : 1) / (1 + __builtin_exp(-abs(x))))
SOFIE_AS_IN_C(floor)
SOFIE_AS_IN_C(sqrt)
SOFIE_AS_IN_C(exp)
SOFIE_AS_IN_C(expm1)
SOFIE_AS_IN_C(log)
SOFIE_AS_IN_C(log1p)
SOFIE_AS_IN_C(erf)
SOFIE_AS_IN_C(sin)
SOFIE_AS_IN_C(cos)
SOFIE_AS_IN_C(tan)
SOFIE_AS_IN_C(asin)
SOFIE_AS_IN_C(acos)
SOFIE_AS_IN_C(atan)
SOFIE_AS_IN_C(sinh)
SOFIE_AS_IN_C(cosh)
SOFIE_AS_IN_C(tanh)
SOFIE_AS_IN_C(asinh)
SOFIE_AS_IN_C(acosh)
SOFIE_AS_IN_C(atanh)

#undef SOFIE_AS_IN_C
#undef SOFIE_OF_FLOATS

}  // namespace scalar
}  // namespace
}  // namespace sofie_runtime
