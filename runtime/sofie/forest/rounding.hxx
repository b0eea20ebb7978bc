// Rounds a forest's rows from double to float, and tells which of them the rounding may have taken across a cut.
#pragma once

#include "sofie/forest/nodes.hxx"

namespace sofie_runtime {
namespace {

// The nearest float. What is too large for one becomes infinite first, so that no overflow is raised.
SOFIE_ANYWHERE SOFIE_INLINE inline float nearest_float(double x) {
  constexpr std::int64_t rounds_to_infinity = 0x47effffff0000000, quiet = std::int64_t{1} << 51;
  std::int64_t bits;
  std::memcpy(&bits, &x, sizeof bits);
  if (const std::int64_t magnitude = bits & INT64_MAX; magnitude >= rounds_to_infinity) {
    bits = (bits & INT64_MIN) | double_key_of_infinity | (magnitude > double_key_of_infinity ? quiet : 0);
  }
  std::memcpy(&x, &bits, sizeof x);
  return static_cast<float>(x);
}

// A call's doubles as floats, in scratch memory.
class Rounded {
 public:
  Rounded(size_t count, const double* x) : scratch_({count}) {
    float* const rounded = scratch_[0];
    for (size_t i = 0; i < count; ++i) rounded[i] = nearest_float(x[i]);
  }
  const float* data() const { return scratch_[0]; }

 private:
  Scratch<1, Rounded> scratch_;
};

// A double that no float equals lies in the gap between two. If there is no cut in that gap, it goes the same way at
// every split as both of them do, so its rounded value serves. A gap is known by the key of the float below it.
class GapsWithCuts {
 public:
  template <class Sum>
  [[gnu::cold]] void build(const ForestNodes<Sum>& nodes) {
    if (nodes.on_doubles == OnDoubles::rounds) return;
    needs_every_digit_ = zeros<std::uint8_t>(nodes.feature_count);
    Array<Gap> all(nodes.split_count() + nodes.intervals.size());
    size_t count = 0;
    for (size_t term = 0; term < nodes.term_features.size(); ++term) {
      if (nodes.term_features[term] >= 0) needs_every_digit_[static_cast<size_t>(nodes.term_features[term])] = true;
    }
    for (size_t split = 0; split < nodes.split_count(); ++split) {
      const auto feature = static_cast<size_t>(nodes.features[split]);
      all[count++] = gap(feature, key_of(nodes.thresholds[split]));
      if (nodes.interval_starts.size() == 0) continue;
      for (std::int32_t i = nodes.interval_starts[split]; i < nodes.interval_starts[split + 1]; ++i) {
        const float* const interval = nodes.intervals + 2 * static_cast<size_t>(i);
        all[count++] = gap(feature, std::int64_t{key_of(interval[0])} - 1);
        all[count++] = gap(feature, key_of(interval[1]));
        // From a set of single values, a file of format 1 leaves out those that no float equals.
        needs_every_digit_[feature] |=
            nodes.on_doubles == OnDoubles::unknown && key_of(interval[0]) >= key_of(interval[1]);
      }
    }
    gaps_ = Array<Gap>(sort_distinct(all, count));
    std::memcpy(gaps_, all, gaps_.size() * sizeof(Gap));
    while (shift_ > 32 && (size_t{1} << (64 - shift_)) < 64 * gaps_.size()) --shift_;
    filter_ = zeros<std::uint64_t>(size_t{1} << (64 - shift_ - 6));
    for (size_t i = 0; i < gaps_.size(); ++i) filter_[hash(gaps_[i]) / 64] |= std::uint64_t{1} << hash(gaps_[i]) % 64;
  }

  // False only if the rounded row reaches the same leaves, and they add the same.
  bool rounding_matters(const double* row, size_t features) const {
    constexpr std::int64_t least_normal = std::int64_t{1023 - 126} << 52, too_large = std::int64_t{1023 + 128} << 52;
    for (size_t feature = 0; feature < features; ++feature) {
      std::int64_t bits;
      std::memcpy(&bits, row + feature, sizeof bits);
      const std::int64_t magnitude = bits & INT64_MAX;
      if (magnitude < least_normal || magnitude >= too_large) {
        if (magnitude != 0 && magnitude < double_key_of_infinity) return true;
      } else if (magnitude % (std::int64_t{1} << extra_digits) != 0) {
        const std::int64_t towards_zero = ((magnitude - least_normal) >> extra_digits) + (1 << 23);
        if (needs_every_digit_[feature] || contains(gap(feature, towards_zero ^ (bits >> 63)))) return true;
      }
    }
    return false;
  }

 private:
  using Gap = std::int64_t;

  static Gap gap(size_t feature, std::int64_t key) {
    return static_cast<Gap>(feature) << 32 | static_cast<std::uint32_t>(key);
  }
  size_t hash(Gap of) const {
    return static_cast<size_t>(static_cast<std::uint64_t>(of) * 0x9e3779b97f4a7c15 >> shift_);
  }

  bool contains(Gap wanted) const {
    return (filter_[hash(wanted) / 64] >> hash(wanted) % 64 & 1) &&
           std::bsearch(&wanted, gaps_, gaps_.size(), sizeof(Gap), compare_integers);
  }

  Array<std::uint8_t> needs_every_digit_;  // for each feature
  Array<Gap> gaps_;                        // sorted
  Array<std::uint64_t> filter_;            // A bit for each hash, of which one in 64 at most is set.
  int shift_ = 64 - 6;
};

[[noreturn, gnu::cold]] inline void needs_double_thresholds() {
  raise<std::runtime_error>(
      {"A weights file of format 1 holds a forest's cuts only as floats, which do not decide these doubles. "
       "Write the file again with sofiegen generate, or pass floats."});
}

}  // namespace
}  // namespace sofie_runtime
