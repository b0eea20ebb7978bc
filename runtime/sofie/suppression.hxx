// Non-maximum suppression: keeps the boxes that no better box covers too much of.
#pragma once

#include "memory.hxx"

namespace sofie_runtime {
namespace {

// A box is its two lowest coordinates, then its two highest.
inline bool overlaps(const float* a, const float* b, float threshold) {
  float shared[2];
  for (size_t axis = 0; axis < 2; ++axis) {
    shared[axis] = (a[axis + 2] < b[axis + 2] ? a : b)[axis + 2] - (a[axis] < b[axis] ? b : a)[axis];
    if (!(shared[axis] > 0)) return false;
  }
  const auto area = [](const float* box) { return rounded_product(box[2] - box[0], box[3] - box[1]); };
  const float intersection = rounded_product(shared[0], shared[1]);
  return intersection / (area(a) + area(b) - intersection) > threshold;
}

// Each row has its boxes from best to worst.
inline void suppress_boxes(size_t rows, size_t count, const float* boxes, const std::uint8_t* eligible,
                           const std::int64_t* most, const float* threshold, std::uint8_t* keep) {
  const Scratch<1, struct Suppression> room({room_for<size_t>(count)});
  size_t* const kept = room.as<size_t>(0);
  for (size_t row = 0; row < rows; ++row) {
    size_t found = 0;
    for (size_t box = row * count; box < (row + 1) * count; ++box) {
      bool stays = eligible[box] && static_cast<std::int64_t>(found) < *most;
      for (size_t i = 0; stays && i < found; ++i) stays = !overlaps(boxes + 4 * box, boxes + 4 * kept[i], *threshold);
      if (stays) kept[found++] = box;
      keep[box] = stays;
    }
  }
}

}  // namespace
}  // namespace sofie_runtime
