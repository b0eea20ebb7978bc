// Refuses the sizes of a call, and says which input to change and to what.
//
// A need may be any formula, so the size that would do is found by trying those nearby.
#pragma once

#include "error.hxx"

namespace sofie_runtime {
namespace {

struct InputAxis {
  const char* input;
  const char* axis;
};

// The first need that some sizes do not meet.
struct Unmet {
  size_t number;  // from 1, or 0 if they meet all
  const char* place;
  bool is_bound;
  std::uint64_t involved;  // a bit for each size
  size_t sides[2];
};

// It starts at the need with number `from`.
using FirstUnmet = Unmet (*)(const size_t* sizes, size_t from);

// The nearest values of one size that fit, on either side of the given one.
struct Fitting {
  static constexpr size_t none = ~size_t{0};
  size_t below = none, above = none;
  bool has_others = false;

  bool any() const { return below != none || above != none; }
};

// A value fits if it meets the needs from number `from` to number `to`.
[[gnu::cold]] inline Fitting fitting(FirstUnmet first_unmet, size_t* sizes, size_t which, size_t from, size_t to) {
  constexpr size_t reach = 4096;
  const size_t given = sizes[which];
  const Unmet unmet = first_unmet(sizes, from);
  Fitting found;
  for (size_t centre : {given, size_t{0}, unmet.sides[0], unmet.sides[1]}) {
    for (size_t value = centre < reach ? 0 : centre - reach; value < centre + reach; ++value) {
      sizes[which] = value;
      const size_t number = first_unmet(sizes, from).number;
      size_t& nearest = value < given ? found.below : found.above;
      if ((number != 0 && number <= to) || value == nearest) continue;
      found.has_others |= nearest != Fitting::none;
      if (nearest == Fitting::none || (value < given ? value > nearest : value < nearest)) nearest = value;
    }
  }
  sizes[which] = given;
  return found;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_sizes(const char* model, const InputAxis* axes, size_t* sizes,
                                                                size_t count, FirstUnmet first_unmet) {
  const Unmet unmet = first_unmet(sizes, 1);
  const auto is_involved = [&](size_t size) { return size < 64 && (unmet.involved >> size & 1) != 0; };
  // The last input that can put it right is at fault. A size that the whole model takes saves a second refusal.
  size_t blamed = count - 1;
  Fitting found;
  const size_t spans[][2] = {{1, Fitting::none}, {unmet.number, unmet.number}};
  for (const auto& span : spans) {
    for (size_t size = count; size-- != 0 && !found.any();) {
      if (is_involved(size)) found = fitting(first_unmet, sizes, blamed = size, span[0], span[1]);
    }
  }

  const bool has_both = found.below != Fitting::none && found.above != Fitting::none;
  std::string wanted = found.any() ? "" : "another size";
  if (found.has_others)
    wanted = has_both || !unmet.is_bound ? "a size such as " : found.below == Fitting::none ? "at least " : "at most ";
  if (found.below != Fitting::none) wanted += Decimal(found.below);
  if (has_both) wanted += " or ";
  if (found.above != Fitting::none) wanted += Decimal(found.above);

  std::string others;
  for (size_t size = 0; size != count; ++size) {
    if (size == blamed || !is_involved(size)) continue;
    others.append(others.empty() ? ", while " : " and ").append(axes[size].input).append(" has ");
    others.append(Decimal(sizes[size])).append(" on ").append(axes[size].axis);
  }
  raise<std::invalid_argument>({model, ": ", unmet.place, " needs ", axes[blamed].input, " to have ", wanted, " on ",
                                axes[blamed].axis, ", but it has ", Decimal(sizes[blamed]), others, "."});
}

template <size_t Count>
inline void require_sizes(const char* model, const InputAxis (&axes)[Count], const size_t (&sizes)[Count],
                          FirstUnmet first_unmet) {
  if (first_unmet(sizes, 1).number == 0) return;
  size_t tried[Count];
  std::memcpy(tried, sizes, sizeof tried);
  refuse_sizes(model, axes, tried, Count, first_unmet);
}

}  // namespace
}  // namespace sofie_runtime
