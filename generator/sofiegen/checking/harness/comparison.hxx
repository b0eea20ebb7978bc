#include <stdexcept>

#include "common.hxx"

namespace sofie_harness {

using Shape = std::vector<std::size_t>;

inline std::string show(const Shape& shape) {
  std::string text;
  for (const std::size_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

inline Shape index_of(std::size_t position, Shape shape) {
  for (auto axis = shape.rbegin(); axis != shape.rend(); ++axis) {
    const std::size_t size = *axis;
    *axis = position % size;
    position /= size;
  }
  return shape;
}

inline std::string show(double value, int digits) {
  char text[32];
  std::snprintf(text, sizeof text, "%.*g", digits, value);
  return text;
}

template <class T>
std::string show_value(T value) {
  if constexpr (std::is_integral_v<T>) {
    return std::to_string(value);
  } else {
    return show(static_cast<double>(value), sizeof value == 4 ? 9 : 17);
  }
}

enum class Kind { finite, plus_infinity, minus_infinity, not_a_number };

// From the bits, because this program is built with its user's flags, and -Ofast makes std::isnan false.
template <class T>
Kind kind_of(const T& value) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  constexpr Bits sign = Bits{1} << (8 * sizeof(T) - 1);
  constexpr auto infinity = static_cast<Bits>(sizeof(T) == 4 ? 0x7F800000 : 0x7FF0000000000000);
  Bits copy;
  std::memcpy(&copy, &value, sizeof copy);
  const volatile Bits hidden = copy;  // Or the optimiser sees through it.
  const Bits bits = hidden;
  if ((bits & ~sign) == infinity) return bits & sign ? Kind::minus_infinity : Kind::plus_infinity;
  return (bits & ~sign) > infinity ? Kind::not_a_number : Kind::finite;
}

// How far one value is from its reference.
struct Miss {
  bool unbounded = false;  // One is NaN or an infinity, and the other is not the same.
  double error = 0;
  double allowed = 0;

  bool is_wrong() const { return unbounded || error > allowed; }
  std::tuple<bool, bool, double> badness() const {
    return {unbounded, is_wrong(), is_wrong() ? error - allowed : error};
  }
};

// All that is known about one output so far.
class Findings {
 public:
  Findings(std::string name, Data& data) : name_(std::move(name)), relative_(data.number()), absolute_(data.number()) {}

  template <class T>
  void compare(const std::string& call, const Shape& shape, const std::vector<T>& values, const Shape& expected_shape,
               const std::vector<T>& expected) {
    if (shape != expected_shape || values.size() != expected.size()) {
      if (wrong_shape_.empty()) wrong_shape_ = call + ": " + show(shape) + ", expected " + show(expected_shape);
      return;
    }
    for (std::size_t position = 0; position < values.size(); ++position, ++compared_) {
      const Miss miss = measure(values[position], expected[position]);
      const auto describe = [&] {
        return call + ", index " + show(index_of(position, shape)) + ": got " + show_value(values[position]) +
               ", expected " + show_value(expected[position]) +
               (miss.unbounded ? "" : " (error " + show(miss.error, 3) + ", allowed " + show(miss.allowed, 3) + ")");
      };
      if (miss.is_wrong() && wrong_++ == 0) first_place_ = describe();
      if (miss.badness() > worst_.badness()) {
        worst_ = miss;
        worst_place_ = describe();
      }
    }
  }

  bool passed() const { return wrong_ == 0 && wrong_shape_.empty(); }

  void print() const {
    const char* name = name_.c_str();
    if (passed()) std::printf("output '%s': %zu values match, worst error %.3g\n", name, compared_, worst_.error);
    if (!wrong_shape_.empty()) std::printf("output '%s' has the wrong shape in %s\n", name, wrong_shape_.c_str());
    if (wrong_ > 0) {
      std::printf("output '%s': %zu of %zu values are wrong\n  first: %s\n  worst: %s\n", name, wrong_, compared_,
                  first_place_.c_str(), worst_place_.c_str());
    }
  }

 private:
  template <class T>
  Miss measure(const T& value, const T& expected) const {
    if constexpr (std::is_integral_v<T>) {
      const auto high = static_cast<std::uint64_t>(std::max(value, expected));
      return {false, static_cast<double>(high - static_cast<std::uint64_t>(std::min(value, expected))), 0};
    } else {
      const Kind kind = kind_of(value), expected_kind = kind_of(expected);
      if (kind != Kind::finite || expected_kind != Kind::finite) return {kind != expected_kind, 0, 0};
      const auto reference = static_cast<double>(expected), difference = static_cast<double>(value) - reference;
      return {false, std::max(difference, -difference), absolute_ + relative_ * std::max(reference, -reference)};
    }
  }

  std::string name_;
  double relative_, absolute_;
  std::size_t compared_ = 0, wrong_ = 0;
  Miss worst_;
  std::string wrong_shape_, first_place_, worst_place_;
};

// Makes the call, and gives the shape of each output.
template <class Model>
std::vector<Shape> call_for_shapes(const typename Model::Session& session, const typename Model::Sizes& sizes,
                                   const typename Model::Inputs& inputs, typename Model::Outputs& outputs) {
  if constexpr (std::is_void_v<decltype(Model::call(session, sizes, inputs, outputs))>) {
    Model::call(session, sizes, inputs, outputs);
    const auto shapes = std::apply(Model::Session::output_shapes, sizes);
    return {shapes.begin(), shapes.end()};
  } else {
    std::vector<Shape> shapes;
    for (const auto& shape : Model::call(session, sizes, inputs, outputs))
      shapes.emplace_back(shape.begin(), shape.end());
    return shapes;
  }
}

template <class Model>
void compare_call(const typename Model::Session& session, const std::string& call, Data& data,
                  std::vector<Findings>& findings) {
  const auto sizes = read_sizes<Model>(data);
  const auto inputs = read_tensors<typename Model::Inputs>(data);
  auto outputs = make_outputs<Model>(sizes);
  const std::vector<Shape> shapes = call_for_shapes<Model>(session, sizes, inputs, outputs);
  for_each_tensor(outputs, [&](std::size_t position, const auto& values) {
    Shape expected_shape(data.count());
    for (std::size_t& size : expected_shape) size = data.count();
    const auto expected = data.array<std::decay_t<decltype(values)>>();
    findings[position].compare(call, shapes[position], values, expected_shape, expected);
  });
}

template <class Model>
bool comparison(Data& data, const std::string& weights_path) {
  const typename Model::Session session(weights_path);
  std::vector<Findings> findings;
  for (const auto& output : Model::Session::outputs()) findings.emplace_back(output.name, data);
  for (std::size_t calls = data.count(); calls > 0; --calls) {
    const std::string call = "case '" + data.array<std::string>() + "'";
    try {
      compare_call<Model>(session, call, data, findings);
    } catch (const std::exception& error) {
      throw std::runtime_error(call + ": " + error.what());
    }
  }
  bool passed = true;
  for (const Findings& output : findings) {
    output.print();
    passed = passed && output.passed();
  }
  std::printf("%s: %s on %s\n", passed ? "PASSED" : "FAILED", Model::name, session.isa());
  return passed;
}

}  // namespace sofie_harness
