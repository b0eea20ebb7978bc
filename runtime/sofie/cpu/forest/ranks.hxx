// Some features, such as time stamps, have cuts so close together that rounding a double would nearly always matter.
// A float can still hold the double's rank: the number of that feature's cuts that lie below it.
#pragma once

#include "sofie/forest/nodes.hxx"

namespace sofie_runtime {
namespace {

class Ranks {
 public:
  // Gives whether any feature is worth ranking.
  template <class Sum>
  [[gnu::cold]] bool build(const ForestNodes<Sum>& nodes) {
    if (nodes.on_doubles != OnDoubles::compares || nodes.term_starts.size()) return false;
    std::vector<std::vector<DoubleKey>> cuts(nodes.feature_count);
    std::vector<std::uint8_t> is_in_set(nodes.feature_count);
    for (size_t split = 0; split < nodes.split_count(); ++split) {
      const auto feature = static_cast<size_t>(nodes.features[split]);
      cuts[feature].push_back(key_of(nodes.double_thresholds[split]));
      is_in_set[feature] |=
          nodes.interval_starts.size() && nodes.interval_starts[split] < nodes.interval_starts[split + 1];
    }
    for (size_t feature = 0; feature < nodes.feature_count; ++feature) {
      sort_distinct(cuts[feature]);
      if (!is_in_set[feature] && is_crowded(cuts[feature])) scales_.push_back({feature, std::move(cuts[feature])});
    }
    return !scales_.empty();
  }

  // Makes the float thresholds of those features ranks too.
  template <class Sum>
  [[gnu::cold]] void rank_thresholds(ForestNodes<Sum>& nodes) const {
    std::vector<const Scale*> scale_of(nodes.feature_count);
    for (const Scale& scale : scales_) scale_of[scale.feature] = &scale;
    for (size_t split = 0; split < nodes.split_count(); ++split) {
      const Scale* const scale = scale_of[static_cast<size_t>(nodes.features[split])];
      if (scale) nodes.thresholds[split] = scale->rank(nodes.double_thresholds[split]);
    }
  }

  // Writes over the values of those features in `ranked`.
  void rank_rows(size_t rows, size_t features, const double* x, float* ranked) const {
    for (const Scale& scale : scales_) {
      for (size_t i = scale.feature; i < rows * features; i += features) ranked[i] = scale.rank(x[i]);
    }
  }

 private:
  struct Scale {
    size_t feature;
    std::vector<DoubleKey> cuts;  // sorted

    float rank(double value) const {
      const DoubleKey key = key_of(value);
      size_t first = 0;
      for (size_t count = cuts.size(); count > 1; count -= count / 2)
        first += cuts[first + count / 2] < key ? count / 2 : 0;
      return key == double_missing ? not_a_number : static_cast<float>(first + (cuts[first] < key));
    }
  };

  // Whether two cuts are less than 256 floats apart, and a float holds every rank.
  static bool is_crowded(const std::vector<DoubleKey>& cuts) {
    for (size_t i = 1; i < cuts.size(); ++i) {
      if (cuts[i] < cuts[i - 1] + (DoubleKey{256} << extra_digits)) return cuts.size() <= 1 << 24;
    }
    return false;
  }

  std::vector<Scale> scales_;
};

}  // namespace
}  // namespace sofie_runtime
