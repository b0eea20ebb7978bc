// Compares every method of convolution, and any_dense, with plain loops in double precision on random shapes.
//
// Usage: convolution_kernels CASES MOST_PRODUCTS. It prints the level, then for each kernel its worst error and a
// hash of its results. Each array has its exact size, so that a sanitizer sees any access beyond it.
// An output's error is measured against the terms of its own sum, whatever lies beside them.
#include <cfenv>
#include <cmath>
#include <sofie/cpu/convolution/convolution.hxx>
#include <sofie/cpu/product/dense.hxx>

using namespace sofie_runtime;
using Values = std::vector<float>;

namespace {

// The same sequence with every standard library.
std::uint64_t random_state = 1;
size_t between(size_t low, size_t high) {
  random_state = random_state * 6364136223846793005u + 1442695040888963407u;
  return low + (random_state >> 33) % (high - low + 1);
}
bool one_in(size_t n) { return between(1, n) == 1; }
size_t mostly_small(size_t small, size_t large) { return between(1, one_in(4) ? large : small); }

Values random_values(size_t count) {
  Values values(count);
  for (float& value : values) value = static_cast<float>(between(0, 1 << 24)) / (1 << 23) - 1;
  return values;
}

// An exact sum, and the size that its rounding errors scale with.
struct Sum {
  double value = 0, squares = 1;

  void add(double term) {
    value += term;
    squares += term * term;
  }
};

struct Report {
  const char* name;
  double bound, worst = 0;
  std::uint64_t hash = 0;

  void require(bool condition, const char* problem) const {
    if (condition) return;
    std::printf("%s: %s\n", name, problem);
    std::exit(1);
  }

  void compare(const Values& actual, const std::vector<Sum>& exact, bool relu) {
    for (size_t i = 0; i < actual.size(); ++i) {
      require(std::isnan(actual[i]) == std::isnan(exact[i].value), "a NaN is missing or misplaced");
      if (std::isnan(actual[i])) continue;
      const double expected = relu && exact[i].value < 0 ? 0 : exact[i].value;
      worst = std::fmax(worst, std::abs(actual[i] - expected) / std::sqrt(exact[i].squares));
      require(worst <= bound, "a value is wrong");
      std::uint32_t bits;
      std::memcpy(&bits, &actual[i], sizeof bits);
      hash = hash * 1099511628211u + bits;
    }
  }

  // Under --reproducible, the last of a batch must not change when it runs alone.
  void compare_last(const Values& batch, const Values& alone) const {
    const size_t bytes = alone.size() * sizeof(float);
    const bool same = bytes == 0 || std::memcmp(&batch[batch.size() - alone.size()], alone.data(), bytes) == 0;
    require(same, "the bits depend on the batch");
  }

  void print() const { std::printf("%s %.1e %016llx\n", name, worst, static_cast<unsigned long long>(hash)); }
};

void check_matmul(Level level, size_t most_products, Report& report) {
  size_t rows, inputs, outputs;
  do {
    rows = one_in(4) ? 1 : mostly_small(20, 220) - 1;
    inputs = mostly_small(40, 2500) - 1;
    outputs = mostly_small(40, 300);
  } while (larger(rows, 1) * inputs * outputs > most_products);
  const size_t stride = inputs + between(0, 2);
  const bool relu = one_in(2), has_bias = !one_in(4), by_output = one_in(2);
  Values x = random_values(rows ? (rows - 1) * stride + inputs : 0), y(rows * outputs, NAN);
  if (!x.empty() && one_in(4)) x[between(0, x.size() - 1)] = NAN;
  const Values weights = random_values(inputs * outputs), bias = random_values(has_bias ? outputs : 0);
  const LayerSource source{inputs,      outputs, weights.data(), by_output ? 1 : outputs, by_output ? inputs : 1,
                           bias.data(), 1};

  std::vector<Sum> exact(y.size());
  for (size_t i = 0; i < y.size(); ++i) {
    exact[i].add(source.bias_of(i % outputs));
    for (size_t k = 0; k < inputs; ++k)
      exact[i].add(double{x[i / outputs * stride + k]} * source.weight(k, i % outputs));
  }

  DenseLayer layer;
  layer.pack(level, source);
  const auto run = [&](size_t count, const float* from, Values& to) {
    dispatch(level,
             [&](auto isa) { any_dense<decltype(isa)>(count, {from, stride}, layer.weights, to.data(), relu, 0); });
  };
  run(rows, x.data(), y);
  report.compare(y, exact, relu);
  if (reproducible && rows > 1) {
    Values alone(outputs);
    run(1, x.data() + (rows - 1) * stride, alone);
    report.compare_last(y, alone);
  }
}

struct Axis {
  size_t kernel = 1, stride = 1, dilation = 1, in = 1, out = 1;
  std::ptrdiff_t before = 0;
};

// The padding on both sides is arbitrary: it may be negative, or wider than the kernel.
Axis random_axis(size_t kernel, bool strided, bool dilated, bool transposed) {
  Axis axis;
  axis.kernel = kernel;
  if (strided) axis.stride = between(1, 3);
  if (dilated && one_in(3)) axis.dilation = between(2, 3);
  axis.in = one_in(40) ? 0 : one_in(20) ? between(1, 700) : mostly_small(9, 40);
  const size_t span = (kernel - 1) * axis.dilation + 1;
  axis.before = static_cast<std::ptrdiff_t>(between(0, span + 1)) - 1;
  axis.out = between(0, 2) + (transposed ? axis.in * axis.stride + between(0, span) : axis.in / axis.stride);
  return axis;
}

struct Case {
  ConvolutionShape shape;
  size_t batch;
  Extents in, out;
  Offsets before;

  size_t products() const {
    const size_t pixels = larger(batch, 1) * largest({in.volume(), out.volume(), 1});
    return pixels * shape.kernel.volume() * shape.group_inputs() * shape.outputs;
  }
};

Case random_case(Method method) {
  const bool winograd = method == Method::winograd, planar = method == Method::planar;
  const bool transposed = method == Method::scatter || (winograd && one_in(2));
  const size_t rank = between(winograd ? 2 : 1, 3);
  Axis axes[3];
  for (size_t i = 3 - rank; i < 3; ++i) {
    const bool tiled = winograd && i > 0, strided = !winograd && !(planar && i > 0);
    if (!tiled && one_in(8)) continue;
    axes[i] = random_axis(tiled ? between(3, 5) : mostly_small(3, 7), strided, !tiled, transposed);
  }
  size_t groups = winograd || planar ? 1 : mostly_small(1, 4);
  size_t inputs = groups * mostly_small(9, 70), outputs = groups * mostly_small(20, 90);
  if (planar) outputs = between(1, most_planar_outputs);
  if (method == Method::depthwise) groups = inputs = outputs;
  const auto all = [&](size_t Axis::* member) { return Extents{axes[0].*member, axes[1].*member, axes[2].*member}; };
  return {{groups, inputs, outputs, all(&Axis::kernel), all(&Axis::stride), all(&Axis::dilation), {}, transposed},
          one_in(30) ? 0 : mostly_small(2, 12),
          all(&Axis::in),
          all(&Axis::out),
          {axes[0].before, axes[1].before, axes[2].before}};
}

std::vector<Sum> exact_convolution(const Case& c, const Values& x, const Values& weights, const Values& bias) {
  const ConvolutionShape& s = c.shape;
  std::vector<Sum> y(c.batch * c.out.volume() * s.outputs);
  for (size_t i = 0; i < y.size() && !bias.empty(); ++i) y[i].add(bias[i % s.outputs]);

  // A pixel of the `near` tensor and a tap give a pixel of the `far` one.
  const Extents near = s.transposed ? c.in : c.out, far = s.transposed ? c.out : c.in;
  const size_t taps = s.kernel.volume(), inputs = s.group_inputs(), outputs = s.group_outputs();
  for (size_t pixel = 0; pixel < c.batch * near.volume(); ++pixel) {
    for (size_t tap = 0; tap < taps; ++tap) {
      const size_t d =
          pixel / near.w / near.h % near.d * s.stride.d + tap / s.kernel.w / s.kernel.h * s.dilation.d - c.before.d;
      const size_t h = pixel / near.w % near.h * s.stride.h + tap / s.kernel.w % s.kernel.h * s.dilation.h - c.before.h;
      const size_t w = pixel % near.w * s.stride.w + tap % s.kernel.w * s.dilation.w - c.before.w;
      if (d >= far.d || h >= far.h || w >= far.w) continue;
      const size_t other = ((pixel / near.volume() * far.d + d) * far.h + h) * far.w + w;
      const float* from = &x[(s.transposed ? pixel : other) * s.inputs];
      Sum* to = &y[(s.transposed ? other : pixel) * s.outputs];
      for (size_t o = 0; o < s.outputs; ++o) {
        for (size_t i = o / outputs * inputs, k = 0; k < inputs; ++i, ++k) {
          to[o].add(double{from[i]} *
                    weights[(s.transposed ? i * outputs + o % outputs : o * inputs + k) * taps + tap]);
        }
      }
    }
  }
  return y;
}

template <Method M>
void check_convolution(Level level, size_t most_products, Report& report) {
  Case c = random_case(M);
  while (c.products() > most_products) c = random_case(M);
  const ConvolutionShape& shape = c.shape;
  const bool relu = one_in(2);
  const size_t x_size = c.in.volume() * shape.inputs, y_size = c.out.volume() * shape.outputs;
  Values x = random_values(c.batch * x_size), y(c.batch * y_size, NAN);
  const Values weights = random_values(shape.outputs * shape.group_inputs() * shape.kernel.volume());
  const Values bias = random_values(one_in(4) ? 0 : shape.outputs);
  const bool with_nan = !x.empty() && one_in(4);
  if (with_nan) x[between(0, x.size() - 1)] = NAN;
  for (size_t hot = x.empty() || one_in(2) ? 0 : between(1, 6); hot > 0; --hot) {
    x[between(0, x.size() - 1)] = std::ldexp(1.2345f, static_cast<int>(between(1, one_in(4) ? 120 : 30)));
  }
  const std::vector<Sum> exact = exact_convolution(c, x, weights, bias);

  Convolution<M> layer;
  layer.pack(level, shape, weights.data(), bias.data());
  const auto run = [&](size_t batch, const float* from, Values& to) {
    dispatch(level,
             [&](auto isa) { layer.template run<decltype(isa)>(batch, c.in, c.before, c.out, from, to.data(), relu); });
  };
  std::feclearexcept(FE_ALL_EXCEPT);
  run(c.batch, x.data(), y);
  report.require(with_nan || !std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW), "an exception was raised");
  report.compare(y, exact, relu);
  if (reproducible && c.batch > 1) {
    Values alone(y_size);
    run(1, x.data() + (c.batch - 1) * x_size, alone);
    report.compare_last(y, alone);
  }
}

constexpr Method square(size_t inputs, size_t outputs, size_t kernel, size_t stride, size_t image, size_t groups = 1,
                        bool transposed = false) {
  return method_for(
      {groups, inputs, outputs, {1, kernel, kernel}, {1, stride, stride}, {1, 1, 1}, {1, image, image}, transposed});
}
static_assert(square(64, 64, 3, 1, 56) == Method::winograd);
static_assert(square(64, 64, 3, 1, 0) == Method::winograd);
static_assert(square(90, 45, 4, 1, 20, 1, true) == Method::winograd);
static_assert(square(256, 256, 3, 1, 14) == Method::winograd);
static_assert(square(3, 64, 3, 1, 224) == Method::direct);
static_assert(square(512, 512, 3, 1, 7) == Method::direct);
static_assert(square(512, 512, 3, 1, 0) == Method::direct);
static_assert(square(64, 64, 3, 2, 56) == Method::direct);
static_assert(square(64, 64, 3, 1, 56, 2) == Method::direct);
static_assert(square(64, 128, 3, 1, 56, 64) == Method::direct);
static_assert(square(64, 64, 3, 1, 56, 64) == Method::depthwise);
static_assert(square(64, 64, 3, 1, 56, 64, true) == Method::scatter);
static_assert(square(3, 3, 3, 1, 10) == Method::planar);
static_assert(square(3, 3, 3, 2, 10) == Method::direct);

}  // namespace

int main(int, char** argv) {
  const size_t cases = std::strtoul(argv[1], nullptr, 10), most_products = std::strtoul(argv[2], nullptr, 10);
  const Level level = choose_level();
  std::puts(name_of(level));
  const auto repeat = [&](Report report, void (*check)(Level, size_t, Report&)) {
    for (size_t i = 0; i < cases; ++i) check(level, most_products, report);
    report.print();
  };
  repeat({"matmul", 2e-5}, check_matmul);
  repeat({"direct", 2e-5}, check_convolution<Method::direct>);
  repeat({"depthwise", 2e-5}, check_convolution<Method::depthwise>);
  repeat({"planar", 2e-5}, check_convolution<Method::planar>);
  repeat({"scatter", 2e-5}, check_convolution<Method::scatter>);
  repeat({"winograd", 2e-5}, check_convolution<Method::winograd>);
}
