// Refuses the sizes of a call, and says which input to change and to what.
//
// A need may be any formula, so the size that would do is found by trying those nearby.
#pragma once

#include "sofie/core/error.hxx"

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
  std::uint64_t involved;  // a bit for each size
  size_t sides[2];
};

// It starts at the need with number `from`.
using FirstUnmet = Unmet (*)(const size_t* sizes, size_t from);

// Tries other values for one size. A value fits if it meets the needs from number `from` to number `to`.
struct Trial {
  FirstUnmet first_unmet;
  size_t* sizes;
  size_t which, from, to;

  bool fits(size_t value) const {
    const size_t given = sizes[which];
    sizes[which] = value;
    const size_t number = first_unmet(sizes, from).number;
    sizes[which] = given;
    return number == 0 || number > to;
  }

  bool all_fit(size_t first, size_t end) const {
    while (first < end && fits(first)) ++first;
    return first >= end;
  }

  // The nearest values that fit on either side of the given one, in words. Empty if none is found.
  std::string advice() const {
    constexpr size_t reach = 4096, none = ~size_t{0};
    const size_t given = sizes[which];
    const Unmet unmet = first_unmet(sizes, from);
    size_t below = none, above = none;
    bool has_others = false;
    for (size_t centre : {given, size_t{0}, unmet.sides[0], unmet.sides[1]}) {
      for (size_t value = centre < reach ? 0 : centre - reach; value < centre + reach; ++value) {
        size_t& nearest = value < given ? below : above;
        if (value == nearest || !fits(value)) continue;
        has_others |= nearest != none;
        if (nearest == none || (value < given ? value > nearest : value < nearest)) nearest = value;
      }
    }
    std::string words = has_others ? "a size such as " : "";
    if (has_others && below == none && all_fit(above, above + reach)) words = "at least ";
    if (has_others && above == none && all_fit(below < reach ? 1 : below - reach, below)) words = "at most ";
    if (below != none) words += Decimal(below);
    if (below != none && above != none) words += " or ";
    if (above != none) words += Decimal(above);
    return words;
  }
};

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_sizes(const char* model, const InputAxis* axes, size_t* sizes,
                                                                size_t count, FirstUnmet first_unmet) {
  const Unmet unmet = first_unmet(sizes, 1);
  const auto is_involved = [&](size_t size) { return size < 64 && (unmet.involved >> size & 1) != 0; };
  // The last input that can put it right is at fault. A size that the whole model takes saves a second refusal.
  size_t blamed = count - 1;
  std::string wanted;
  const size_t spans[][2] = {{1, ~size_t{0}}, {unmet.number, unmet.number}};
  for (const auto& span : spans) {
    for (size_t size = count; size-- != 0 && wanted.empty();) {
      if (is_involved(size)) wanted = Trial{first_unmet, sizes, blamed = size, span[0], span[1]}.advice();
    }
  }
  if (wanted.empty()) wanted = "another size";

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
