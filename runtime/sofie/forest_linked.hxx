// The engine for any forest: walks linked nodes, so time follows the real path and memory the real node count.
//
// Many walks advance a step at a time, in turns, and each leaves the list as it reaches its leaf. No branch
// depends on the data, and the cache misses of different walks overlap.
#pragma once

#include "forest_nodes.hxx"

namespace sofie_runtime {
namespace {

template <class Sum>
class LinkedForest {
 public:
  [[gnu::cold]] void build(const ForestNodes<Sum>& nodes) {
    splits_ = Array<Split>(nodes.split_count());
    for (NodeRef split = 0; static_cast<size_t>(split) < nodes.split_count(); ++split) {
      const auto column = static_cast<std::uint32_t>(2 * nodes.features[split] + !nodes.missing_left[split]);
      splits_[split] = {nodes.cut(split), column, {nodes.child(split, 0), nodes.child(split, 1)}};
    }
  }

  static constexpr size_t most_events = 128;

  // Each feature has two keys: NaN is low in one and high in the other.
  static size_t keys_for(const ForestNodes<Sum>& nodes, size_t events) {
    return 2 * nodes.feature_count << shift_for(events);
  }

  // Adds every tree to the sums of up to most_events events. Output k of an event is sums[k * events + event].
  void add(const ForestNodes<Sum>& nodes, size_t events, const float* x, Key* keys, Sum* sums) const {
    const size_t shift = shift_for(events);
    for (size_t event = 0; event < events; ++event) {
      for (size_t feature = 0; feature < nodes.feature_count; ++feature) {
        const Key key = key_of(x[event * nodes.feature_count + feature]);
        keys[(2 * feature << shift) + event] = key;
        keys[((2 * feature + 1) << shift) + event] = key == missing_low ? missing_high : key;
      }
    }
    NodeRef reached[most_walks];
    for (size_t first = 0; first < nodes.tree_count(); first += most_walks >> shift) {
      const Block block{first, smaller(most_walks >> shift, nodes.tree_count() - first), events, shift, x, keys};
      if (nodes.has_special_nodes()) {
        walk<true>(nodes, block, reached);
      } else {
        walk<false>(nodes, block, reached);
      }
      add_leaves(nodes, block, reached, sums);
    }
  }

 private:
  static constexpr size_t most_walks = 512;

  struct Split {
    Key cut;
    std::uint32_t column;
    NodeRef child[2];
  };

  // Some trees and events. The walk of one event through one tree has the slot (tree << shift) + event.
  struct Block {
    size_t first_tree, trees, events, shift;
    const float* x;
    const Key* keys;
  };

  static size_t shift_for(size_t events) {
    size_t shift = 0;
    while ((size_t{1} << shift) < events) ++shift;
    return shift;
  }

  template <bool Special>
  [[gnu::noinline]] void walk(const ForestNodes<Sum>& nodes, const Block block, NodeRef* reached) const {
    const Split* const splits = splits_;
    const size_t event_mask = (size_t{1} << block.shift) - 1;
    std::uint32_t active[most_walks];
    size_t count = 0;
    for (size_t tree = 0; tree < block.trees; ++tree) {
      const NodeRef root = nodes.roots[block.first_tree + tree];
      for (size_t slot = tree << block.shift, end = slot + block.events; slot < end; ++slot) {
        reached[slot] = root;
        active[count] = static_cast<std::uint32_t>(slot);
        count += !is_leaf(root);
      }
    }
    while (count > 0) {
      size_t left_over = 0;
      for (size_t i = 0; i < count; ++i) {
        const std::uint32_t slot = active[i];
        const size_t event = slot & event_mask;
        const Split& split = splits[reached[slot]];
        const Key key = block.keys[(size_t{split.column} << block.shift) + event];
        bool right = key > split.cut;
        if constexpr (Special) right = decide(nodes, reached[slot], key, block.x + event * nodes.feature_count, right);
        const NodeRef next = split.child[right];
        reached[slot] = next;
        active[left_over] = slot;
        left_over += !is_leaf(next);
      }
      count = left_over;
    }
  }

  // Whether to go right at a split that may test a set or sum terms.
  static bool decide(const ForestNodes<Sum>& nodes, NodeRef split, Key key, const float* row, bool by_threshold) {
    if (has_terms(nodes, split)) {
      const double sum = sum_of_terms(nodes, split, row);
      return sum == sum ? sum > 0 : !nodes.missing_left[split];
    }
    if (nodes.interval_starts.size() == 0 || key == missing_low || key == missing_high) return by_threshold;
    const float* interval = nodes.intervals + 2 * nodes.interval_starts[split];
    size_t count = static_cast<size_t>(nodes.interval_starts[split + 1] - nodes.interval_starts[split]);
    if (count == 0) return by_threshold;
    for (; count > 1; count -= count / 2) interval += key_of(interval[count / 2 * 2]) <= key ? count / 2 * 2 : 0;
    return (key < key_of(interval[0])) | (key > key_of(interval[1]));
  }

  // Terms are listed for the splits, then for the leaves.
  static bool has_terms(const ForestNodes<Sum>& nodes, size_t node) {
    return nodes.term_starts.size() && nodes.term_starts[node] < nodes.term_starts[node + 1];
  }

  static double sum_of_terms(const ForestNodes<Sum>& nodes, size_t node, const float* row) {
    double sum = 0;
    for (std::int32_t term = nodes.term_starts[node]; term < nodes.term_starts[node + 1]; ++term) {
      const std::int32_t feature = nodes.term_features[term];
      // Volatile, so that no compiler fuses it with the sum, as no trainer's x86-64 build does.
      volatile double product = nodes.term_weights[term] * (feature < 0 ? 1.0 : row[feature]);
      sum += product;
    }
    return sum;
  }

  static Sum linear_leaf(const ForestNodes<Sum>& nodes, size_t leaf, const float* row) {
    const size_t node = nodes.split_count() + leaf;
    bool usable = has_terms(nodes, node);
    for (std::int32_t term = nodes.term_starts[node]; term < nodes.term_starts[node + 1]; ++term) {
      usable &= nodes.term_features[term] < 0 || key_of(row[nodes.term_features[term]]) != missing_low;
    }
    return usable ? static_cast<Sum>(sum_of_terms(nodes, node, row)) : nodes.leaves[leaf];
  }

  static void add_leaves(const ForestNodes<Sum>& nodes, const Block block, const NodeRef* reached, Sum* sums) {
    const Sum* const leaves = nodes.leaves;
    const size_t width = nodes.leaf_width;
    const bool linear = nodes.term_starts.size() && width == 1;
    for (size_t tree = 0; tree < block.trees; ++tree) {
      const NodeRef* own = reached + (tree << block.shift);
      Sum* output = sums + static_cast<size_t>(nodes.tree_outputs[block.first_tree + tree]) * block.events;
      for (size_t k = 0; k < width; ++k, output += block.events) {
        for (size_t event = 0; event < block.events; ++event) {
          const auto leaf = static_cast<size_t>(~own[event]);
          output[event] += linear ? linear_leaf(nodes, leaf, block.x + event * nodes.feature_count) : leaves[leaf * width + k];
        }
      }
    }
  }

  Array<Split> splits_;
};

}  // namespace
}  // namespace sofie_runtime
