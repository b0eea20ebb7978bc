// What a call checks about its sizes and its data, and the exceptions that it throws.
#pragma once

#include "sofie/core/input_sizes.hxx"

namespace sofie_runtime {
namespace {

// Either side may be negative.
constexpr bool exceeds(size_t a, size_t b) { return static_cast<std::ptrdiff_t>(a) > static_cast<std::ptrdiff_t>(b); }

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_data(const char* need, size_t wanted, const char* source,
                                                               size_t found) {
  raise<std::invalid_argument>({need, Decimal(wanted), ", but ", source, " gives ", Decimal(found), "."});
}

// A size that the model's data gives.
inline size_t measured(std::int64_t value, const char* place) {
  if (value < 0) raise<std::invalid_argument>({place, " needs a size, but the data gives ", Decimal(value), "."});
  return static_cast<size_t>(value);
}

// The count is worked out in floating point, which cannot wrap round as size_t would.
inline void require_possible(double count, const char* sources) {
  if (count > static_cast<double>(std::uint64_t{1} << (sizeof(size_t) == 8 ? 46 : 28))) {
    raise<std::length_error>({"A tensor would have too many elements. Check ", sources, "."});
  }
}

[[noreturn, gnu::cold, gnu::noinline]] inline void out_of_range(std::int64_t index, size_t extent, const char* place) {
  raise<std::out_of_range>({place, ": index ", Decimal(index), " is outside an axis of size ", Decimal(extent), "."});
}

[[noreturn, gnu::cold, gnu::noinline]] inline void divided_by_zero() {
  raise<std::domain_error>({"The model divides an integer by zero. Check its inputs."});
}

}  // namespace
}  // namespace sofie_runtime
