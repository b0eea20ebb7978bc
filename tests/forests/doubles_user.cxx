// Calls the model of close_cuts.txt with doubles. The arguments are its weights in format 1, and those of a retraining.
#include <cfenv>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "../support/check.hxx"
#include "close_cuts.hxx"

using sofie::close_cuts::Session;
using Floats = std::vector<float>;

// Both cuts on the time lie between this float and the next.
constexpr double start = 1.7e9, nan_value = std::numeric_limits<double>::quiet_NaN(), inf = HUGE_VAL;

static Floats infer(const Session& model, const std::vector<double>& x) { return model.infer(x.size() / 2, x.data()); }

static bool asks_for_new_weights(const Session& model, const std::vector<double>& x) {
  try {
    infer(model, x);
  } catch (const std::runtime_error& error) {
    return std::string(error.what()).find("Write the file again") != std::string::npos;
  }
  return false;
}

int main(int, char** arguments) {
  const Session model, old(arguments[1]), retrained(arguments[2]);
  const std::vector<double> close = {start + 10.5, 0, start + 11, 0, start + 21, 0};
  const std::vector<double> extreme = {nan_value, 0, 1e300, 1e200, inf, 2e200, -1e300, inf, 2e9, nan_value};
  std::feclearexcept(FE_ALL_EXCEPT);
  CHECK(infer(model, close) == (Floats{1, 2, 3}));
  CHECK(infer(model, extreme) == (Floats{1, 3, 4, 1, 4}));
  CHECK(!std::fetestexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW));
  CHECK(infer(retrained, close) == (Floats{1, 1, 3}));

  double row[] = {start + 11, 0};
  float y = 0, floats[] = {2e9f, 0};
  model.infer_into(1, row, &y);
  CHECK(y == 2 && model.infer(row) == Floats{2} && model.infer(floats) == Floats{3});
  CHECK(model.infer(0, nullptr).empty() && model.infer(0, NULL).empty() && model.infer(0, {}).empty());
  model.infer_into(0, nullptr, nullptr);
  model.infer_into(0, static_cast<const double*>(nullptr), nullptr);

  CHECK(old.infer(floats) == Floats{3});
  CHECK(infer(old, {start, 0.1, start - 1, 0, start + 129, nan_value, start + 129, 0.1}) == (Floats{1, 1, 4, 3}));
  CHECK(asks_for_new_weights(old, {start + 11, 0}) && asks_for_new_weights(old, {start + 127, 0}));
  CHECK(asks_for_new_weights(old, {2e9, 1e100}));
}
