// Elementary functions on vectors of doubles, under the rules of simd/math.hxx.
// A single double goes to the C library. With --reproducible so does each lane, as the batch size may decide the way.
#pragma once

#include "sofie/simd/doubles.hxx"

namespace sofie_runtime {
namespace {

// Adding this rounds a small double to an integer, which is then in the low bits of the sum.
constexpr double double_integer_shift = 0x1.8p52;

// 2^n, for a whole n in [-1022, 1023].
template <size_t W>
SOFIE_INLINE inline Doubles<W> double_power_of_two(const Doubles<W>& n) {
  const auto bits = reinterpret_cast<typename Vec<std::uint64_t, W>::Lanes>((n + (double_integer_shift + 1023)).lanes);
  return reinterpret_cast<typename Doubles<W>::Lanes>(bits << 52);
}

// e^x = 2^n * (1 + fraction), with n whole.
template <size_t W>
struct DoubleExponential {
  Doubles<W> n, fraction;

  SOFIE_INLINE explicit DoubleExponential(const Doubles<W>& x) {
    using V = Doubles<W>;
    // ln 2 in two parts. The first has 32 bits, so its product with n is exact.
    constexpr double high = 0x1.62e42feep-1, low = 0x1.a39ef35793c76p-33;
    n = multiply_add(x, V(1 / (high + low)), V(double_integer_shift)) - double_integer_shift;
    const V r = multiply_add(n, V(-low), multiply_add(n, V(-high), x)), square = r * r;
    // Taylor's series for (e^r - 1 - r) / r^2, with even and odd terms side by side. It ends at r^13 / 13!.
    double factorial = 6227020800;
    V odd(1 / factorial), even(13 / factorial);
    factorial /= 13 * 12;
    SOFIE_UNROLL
    for (int k = 11; k > 1; factorial /= k * (k - 1), k -= 2) {
      odd = multiply_add(odd, square, V(1 / factorial));
      even = multiply_add(even, square, V(k / factorial));
    }
    fraction = multiply_add(square, multiply_add(odd, r, even), r);
  }
};

template <size_t W>
SOFIE_INLINE inline Doubles<W> exp(const Doubles<W>& x) {
  using V = Doubles<W>;
  if constexpr (reproducible) {
    V result = x;
    for (size_t i = 0; i < W; ++i) result.lanes[i] = __builtin_exp(x.lanes[i]);
    return result;
  } else {
    // Past these bounds the result is 0 or infinity anyway.
    constexpr double lowest = -746, highest = 710;
    const DoubleExponential<W> e(at_most(at_least(x, V(lowest)), V(highest)));
    // Two factors, as 2^n itself may be out of range when the result is not.
    const V normal = at_most(at_least(e.n, V(-900.0)), V(900.0)), scale = double_power_of_two(normal);
    const V rest = where(less(x, V(lowest)), V(0.0), double_power_of_two(e.n - normal));
    // An infinite x goes in as a factor, which raises no overflow.
    return multiply_add(e.fraction, scale, scale) * where(equal(x, V(infinity)), x, rest);
  }
}

template <size_t W>
SOFIE_INLINE inline Doubles<W> tanh(const Doubles<W>& x) {
  using V = Doubles<W>;
  if constexpr (reproducible) {
    V result = x;
    for (size_t i = 0; i < W; ++i) result.lanes[i] = __builtin_tanh(x.lanes[i]);
    return result;
  } else {
    const DoubleExponential<W> parts(at_most(abs(x), V(20.0)) * -2.0);
    const V scale = double_power_of_two(parts.n), e = multiply_add(parts.fraction, scale, scale - 1.0);
    const auto sign = to_bits(as_floats(x)) & to_bits(as_floats(V(-0.0)));
    return as_doubles(from_bits(to_bits(as_floats(abs(e / (e + 2.0)))) | sign));
  }
}

template <size_t W>
SOFIE_INLINE inline Doubles<W> sigmoid(const Doubles<W>& x) {
  using V = Doubles<W>;
  const V e = exp(-abs(x));
  return where(less(x, V(0.0)), e, V(1.0)) / (e + 1.0);
}

}  // namespace
}  // namespace sofie_runtime
