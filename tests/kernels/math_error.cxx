// Compares the vector functions with the C library's doubles on every argv[1]-th float, and fails past a bound
// or on an exception that the exact result does not call for.
#include <algorithm>
#include <cfenv>
#include <cfloat>
#include <cmath>
#include <sofie/simd/trigonometry.hxx>

using namespace sofie_runtime;

static double ulps(float actual, double exact) {
  const float nearest = static_cast<float>(exact);
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : HUGE_VAL;
  if (std::isinf(nearest) || std::isinf(actual)) return actual == nearest ? 0 : HUGE_VAL;
  return std::ldexp(std::abs(actual - exact), 23 - std::max(std::ilogb(nearest), -126));
}

template <class Isa, class Function>
static bool is_quiet(const char* name, Function function, double (*exact)(double)) {
  for (std::uint32_t high_bits = 0; high_bits < 0x10000; ++high_bits) {
    float x, y[Isa::width];
    const std::uint32_t bits = high_bits << 16;
    std::memcpy(&x, &bits, sizeof x);
    if (std::isnan(x) || !(std::abs(exact(x)) <= FLT_MAX)) continue;
    std::feclearexcept(FE_ALL_EXCEPT);
    Isa::run([&]() SOFIE_INLINE { function(Floats<Isa::width>(x)).store(y); });
    if (std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW) || std::isnan(y[0])) {
      std::printf("%s raises an exception for %g\n", name, x);
      return false;
    }
  }
  return true;
}

template <class Isa, class Function>
static bool within(const char* name, double bound, std::uint64_t step, Function function, double (*exact)(double)) {
  double worst = 0;
  for (std::uint64_t next = 0; next < (std::uint64_t{1} << 32);) {
    float x[Isa::width], y[Isa::width];
    for (float& value : x) {
      const auto bits = static_cast<std::uint32_t>(next);
      std::memcpy(&value, &bits, sizeof value);
      next += step;
    }
    Isa::run([&]() SOFIE_INLINE { function(Floats<Isa::width>::load(x)).store(y); });
    for (size_t i = 0; i < Isa::width; ++i) worst = std::max(worst, ulps(y[i], exact(x[i])));
  }
  if (!is_quiet<Isa>(name, function, exact)) return false;
  std::printf("%s %.2f\n", name, worst);
  return worst <= bound;
}

// An underflow is slow on Intel CPUs, and closed gates and masked scores are common.
template <class Isa>
static bool saturates_without_underflow() {
  volatile float far = 200;
  float y[Isa::width];
  std::feclearexcept(FE_UNDERFLOW);
  Isa::run([&]() SOFIE_INLINE {
    const Floats<Isa::width> x(far);
    (sigmoid(x) + sigmoid(-x) + sofie_runtime::exp(-x)).store(y);
  });
  return y[0] == 1 && !std::fetestexcept(FE_UNDERFLOW);
}

static double exact_sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

#define WITHIN(name, exact, bound) \
  within<decltype(isa)>(#name, bound, step, [](auto x) SOFIE_INLINE { return sofie_runtime::name(x); }, exact)

int main(int, char** argv) {
  const std::uint64_t step = std::strtoull(argv[1], nullptr, 10);
  std::puts(name_of(choose_level()));
  return dispatch(choose_level(), [&](auto isa) {
    const bool passed[] = {
        WITHIN(exp, std::exp, 1.5),   WITHIN(expm1, std::expm1, 3), WITHIN(log, std::log, 1.5),
        WITHIN(log1p, std::log1p, 2), WITHIN(tanh, std::tanh, 3),   WITHIN(sigmoid, exact_sigmoid, 3),
        WITHIN(erf, std::erf, 2),     WITHIN(floor, std::floor, 0), WITHIN(round, std::nearbyint, 0),
        WITHIN(sin, std::sin, 3),     WITHIN(cos, std::cos, 3),     WITHIN(atan, std::atan, 2.5),
    };
    if (!saturates_without_underflow<decltype(isa)>()) return 2;
    return std::count(std::begin(passed), std::end(passed), false) ? 1 : 0;
  });
}
