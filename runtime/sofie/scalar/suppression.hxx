// Non-maximum suppression: keeps the boxes that no better box covers too much of.
#pragma once

#include "sofie/core/memory.hxx"

namespace sofie_runtime {
namespace {

// A box is its two lowest coordinates, then its two highest.
SOFIE_ANYWHERE inline bool overlaps(const float* a, const float* b, float threshold) {
  float shared[2];
  for (size_t axis = 0; axis < 2; ++axis) {
    shared[axis] = (a[axis + 2] < b[axis + 2] ? a : b)[axis + 2] - (a[axis] < b[axis] ? b : a)[axis];
    if (!(shared[axis] > 0)) return false;
  }
  const auto area = [](const float* box) { return rounded_product(box[2] - box[0], box[3] - box[1]); };
  const float intersection = rounded_product(shared[0], shared[1]);
  return intersection / (area(a) + area(b) - intersection) > threshold;
}

// The boxes from `first` on are in order from best to worst. `kept` has room for `count`.
SOFIE_ANYWHERE inline void suppress_in_row(size_t first, size_t count, const float* boxes, const std::uint8_t* eligible,
                                           std::int64_t most, float threshold, size_t* kept, std::uint8_t* keep) {
  size_t found = 0;
  for (size_t box = first; box < first + count; ++box) {
    bool stays = eligible[box] && static_cast<std::int64_t>(found) < most;
    for (size_t i = 0; stays && i < found; ++i) stays = !overlaps(boxes + 4 * box, boxes + 4 * kept[i], threshold);
    if (stays) kept[found++] = box;
    keep[box] = stays;
  }
}

inline void suppress_boxes(size_t rows, size_t count, const float* boxes, const std::uint8_t* eligible,
                           const std::int64_t* most, const float* threshold, std::uint8_t* keep) {
  const Scratch<1, struct Suppression> room({room_for<size_t>(count)});
  for (size_t row = 0; row < rows; ++row) {
    suppress_in_row(row * count, count, boxes, eligible, *most, *threshold, room.as<size_t>(0), keep);
  }
}

}  // namespace
}  // namespace sofie_runtime
