// What every generated Session does around its model: share weights, and check the sizes of a call.
#pragma once

#include "dispatch.hxx"
#include "weights_file.hxx"

namespace sofie_runtime {
namespace {

// Generated code states the number that it was written for. Raise it when the meaning of a kernel call changes.
constexpr int interface_version = 2;

// An empty path stands for the embedded bytes.
template <class Weights>
[[gnu::cold]] std::shared_ptr<const void> load_weights(void (*fill_in)(const WeightsFile&, Level, Weights&),
                                                       const std::string& path, std::string_view embedded,
                                                       const char* signature) {
  const Level level = choose_level();
  // All the sessions that use the embedded weights share one copy, which goes when the last of them does.
  static std::mutex mutex;
  static auto& in_use = *new std::weak_ptr<Weights>;  // Never destroyed, for the destructors of globals.
  const std::lock_guard<std::mutex> lock(mutex);
  std::shared_ptr<Weights> weights = path.empty() ? in_use.lock() : nullptr;
  if (weights && weights->level == level) return weights;

  weights.reset(new Weights());
  weights->level = level;
  fill_in(WeightsFile(path, embedded, signature), level, *weights);
  if (path.empty()) in_use = weights;
  return weights;
}

inline void require_equal(size_t a, size_t b, const char* need) {
  if (a != b) raise<std::invalid_argument>({need, ", but they are ", Decimal(a), " and ", Decimal(b), "."});
}

// Either side may be negative.
inline void require_at_most(size_t a, size_t b, const char* need) {
  if (static_cast<std::ptrdiff_t>(a) > static_cast<std::ptrdiff_t>(b)) {
    raise<std::invalid_argument>({need, ", but they are ", Decimal(a), " and ", Decimal(b), "."});
  }
}

// A size that the model's data gives.
inline size_t measured(std::int64_t value, const char* place) {
  if (value < 0) raise<std::invalid_argument>({place, " needs a size, but the data gives ", Decimal(value), "."});
  return static_cast<size_t>(value);
}

// The count is worked out in floating point, which cannot wrap round as size_t would.
inline void require_possible(double count, const char* formula) {
  if (count > static_cast<double>(std::uint64_t{1} << (sizeof(size_t) == 8 ? 46 : 28))) {
    raise<std::length_error>({formula, " is too many elements for a tensor. Check the sizes of the call."});
  }
}

}  // namespace
}  // namespace sofie_runtime
