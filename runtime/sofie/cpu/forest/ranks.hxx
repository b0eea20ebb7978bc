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
    Array<size_t> ends = zeros<size_t>(nodes.feature_count + 1);  // First the starts, of each feature's cuts.
    Array<bool> is_in_set = zeros<bool>(nodes.feature_count);
    for (size_t split = 0; split < nodes.split_count(); ++split) ++ends[nodes.features[split] + 1];
    for (size_t feature = 0; feature < nodes.feature_count; ++feature) ends[feature + 1] += ends[feature];
    cuts_ = Array<DoubleKey>(nodes.split_count());
    for (size_t split = 0; split < nodes.split_count(); ++split) {
      const auto feature = static_cast<size_t>(nodes.features[split]);
      cuts_[ends[feature]++] = key_of(nodes.double_thresholds[split]);
      is_in_set[feature] |=
          nodes.interval_starts.size() && nodes.interval_starts[split] < nodes.interval_starts[split + 1];
    }
    scales_ = Array<Scale>(nodes.feature_count);
    for (size_t feature = 0, start = 0; feature < nodes.feature_count; start = ends[feature++]) {
      const Scale scale{feature, cuts_ + start, sort_distinct(cuts_ + start, ends[feature] - start)};
      if (!is_in_set[feature] && scale.is_crowded()) scales_[scale_count_++] = scale;
    }
    if (scale_count_ == 0) *this = {};
    return scale_count_ > 0;
  }

  // Makes the float thresholds of those features ranks too.
  template <class Sum>
  [[gnu::cold]] void rank_thresholds(ForestNodes<Sum>& nodes) const {
    Array<const Scale*> scale_of = zeros<const Scale*>(nodes.feature_count);
    for (size_t i = 0; i < scale_count_; ++i) scale_of[scales_[i].feature] = scales_ + i;
    for (size_t split = 0; split < nodes.split_count(); ++split) {
      const Scale* const scale = scale_of[static_cast<size_t>(nodes.features[split])];
      if (scale) nodes.thresholds[split] = scale->rank(nodes.double_thresholds[split]);
    }
  }

  // Writes over the values of those features in `ranked`.
  void rank_rows(size_t rows, size_t features, const double* x, float* ranked) const {
    for (const Scale* scale = scales_; scale != scales_ + scale_count_; ++scale) {
      for (size_t i = scale->feature; i < rows * features; i += features) ranked[i] = scale->rank(x[i]);
    }
  }

 private:
  struct Scale {
    size_t feature;
    const DoubleKey* cuts;  // sorted
    size_t size;

    float rank(double value) const {
      const DoubleKey key = key_of(value);
      size_t first = 0;
      for (size_t count = size; count > 1; count -= count / 2) first += cuts[first + count / 2] < key ? count / 2 : 0;
      return key == double_missing ? not_a_number : static_cast<float>(first + (cuts[first] < key));
    }

    // Whether two cuts are less than 256 floats apart, and a float holds every rank.
    bool is_crowded() const {
      for (size_t i = 1; i < size; ++i) {
        if (cuts[i] < cuts[i - 1] + (DoubleKey{256} << extra_digits)) return size <= 1 << 24;
      }
      return false;
    }
  };

  Array<DoubleKey> cuts_;
  Array<Scale> scales_;
  size_t scale_count_ = 0;
};

}  // namespace
}  // namespace sofie_runtime
