// Turns features into bytes by the forest's own cuts, so that comparing bytes decides every split exactly.
//
// A byte counts the cuts that lie below a value, from -128 up. A feature with more than 255 cuts gets several
// bytes. Each byte goes into up to two columns: NaN is the lowest byte in one and the highest in the other.
#pragma once

#include "sofie/forest/nodes.hxx"
#include "sofie/simd/bytes.hxx"

namespace sofie_runtime {
namespace {

// A split, as a test of bytes: an event goes right if its byte in the column is greater than the cut.
struct BinnedSplit {
  std::uint32_t column;
  std::int8_t cut;
};

class Bins {
 public:
  static constexpr std::int8_t lowest = -128, highest = 127;

  // Gives the test of each split.
  template <class Sum>
  [[gnu::cold]] Array<BinnedSplit> build(const ForestNodes<Sum>& nodes) {
    const size_t count = nodes.split_count();
    Array<Cut> cuts(count);
    for (NodeRef split = 0; static_cast<size_t>(split) < count; ++split) {
      cuts[split] = {nodes.features[split], nodes.cut(split), split};
    }
    std::qsort(cuts, count, sizeof(Cut), compare);

    Array<BinnedSplit> tests(count);
    scales_ = Array<Scale>(smaller(nodes.feature_count, count) + count / most_cuts);
    Scale* last = nullptr;
    size_t taken = 0;  // by the last scale
    for (size_t i = 0; i < count; ++i) {
      const Cut& cut = cuts[i];
      const bool new_feature = i == 0 || cut.feature != cuts[i - 1].feature;
      if (new_feature || cut.key != cuts[i - 1].key) {
        if (new_feature || taken == most_cuts) {
          last = new (scales_ + scale_count_++) Scale(static_cast<std::uint32_t>(cut.feature));
          taken = 0;
        }
        last->set(taken++, cut.key);
      }
      std::uint32_t& column = last->columns[!nodes.missing_left[cut.split]];
      if (column == unused) column = columns_++;
      tests[cut.split] = {column, static_cast<std::int8_t>(static_cast<int>(taken) - 1 + lowest)};
    }
    return tests;
  }

  size_t scale_count() const { return scale_count_; }
  size_t column_count() const { return columns_; }

  // The byte of an event in a column goes to bins[column * stride + event].
  template <class Isa>
  SOFIE_INLINE void fill(size_t events, const float* x, size_t features, std::int8_t* bins, size_t stride) const {
    for (const Scale *next = scales_, *end = next + scale_count_; next != end; ++next) {
      const Scale& scale = *next;
      std::int8_t* const low = bins + scale.columns[0] * stride;
      std::int8_t* const high = bins + scale.columns[1] * stride;
      const float* const values = x + scale.feature;
      for (size_t event = 0; event < events; ++event) {
        const Key key = key_of(values[event * features]);
        const size_t first = 16 * count_below(Isa{}, scale.coarse, key);
        const int below = static_cast<int>(first + count_below(Isa{}, scale.fine + first, key));
        low[event] = static_cast<std::int8_t>(below + lowest);
        high[event] = static_cast<std::int8_t>((key == missing_low ? 255 : below) + lowest);
      }
    }
  }

  // The same as a kernel of its own, which blocks of every size share.
  template <class Isa>
  void fill_block(size_t events, const float* x, size_t features, std::int8_t* bins, size_t stride) const {
    Isa::run([&, events, x, features, bins, stride]() SOFIE_INLINE { fill<Isa>(events, x, features, bins, stride); });
  }

 private:
  static constexpr size_t most_cuts = 255;
  static constexpr std::uint32_t unused = 0;  // A column that is written and never read.

  struct Cut {
    std::int32_t feature;
    Key key;
    NodeRef split;
  };

  static int compare(const void* first, const void* second) {
    const Cut &a = *static_cast<const Cut*>(first), &b = *static_cast<const Cut*>(second);
    if (a.feature != b.feature) return a.feature < b.feature ? -1 : 1;
    return (a.key > b.key) - (a.key < b.key);
  }

  // Sorted cuts of one feature, searched sixteen at a time: first the last of each sixteen, then those.
  struct alignas(64) Scale {
    Key coarse[16], fine[256];
    std::uint32_t feature, columns[2] = {unused, unused};

    explicit Scale(std::uint32_t of_feature) : feature(of_feature) {
      for (size_t i = 0; i < 256; ++i) set(i, missing_high);
    }
    void set(size_t position, Key key) {
      fine[position] = key;
      if (position % 16 == 15) coarse[position / 16] = key;
    }
  };

  Array<Scale> scales_;
  size_t scale_count_ = 0;
  std::uint32_t columns_ = 1;
};

}  // namespace
}  // namespace sofie_runtime
