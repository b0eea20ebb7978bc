#pragma once

#include "dispatch.hxx"
#include "forest_linked.hxx"
#include "rows.hxx"
#include "tmva.hxx"

namespace sofie_runtime {
namespace {

template <class Sum>
struct Forest {
  ForestNodes<Sum> nodes;
  LinkedForest<Sum> linked;
  void load(const WeightsFile& file, Level, std::string_view key, size_t features, size_t outputs) {
    nodes.load(file, key, features, outputs);
    linked.build(nodes);
  }
};

template <class Sum>
void forest(size_t rows, const float* x, const Forest<Sum>& f, float* y) {
  const size_t outputs = f.nodes.output_count;
  const Scratch<2, Forest<Sum>> scratch({f.linked.keys_for(f.nodes, 128), 256 * outputs});
  Sum* sums = reinterpret_cast<Sum*>(scratch[1]);
  for (size_t first = 0; first < rows; first += 128) {
    const size_t events = smaller(128, rows - first);
    for (size_t i = 0; i < outputs * events; ++i) sums[i] = f.nodes.base[i / events];
    f.linked.add(f.nodes, events, x + first * f.nodes.feature_count, reinterpret_cast<Key*>(scratch[0]), sums);
    for (size_t i = 0; i < outputs * events; ++i) y[(first + i % events) * outputs + i / events] = static_cast<float>(sums[i]);
  }
}

}  // namespace
}  // namespace sofie_runtime
