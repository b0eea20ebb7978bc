// Turns each row of scores into one answer.
#pragma once

#include "memory.hxx"

namespace sofie_runtime {
namespace {

inline void best_column(size_t rows, size_t columns, const float* scores, float* y) {
  for (size_t row = 0; row < rows; ++row, scores += columns) {
    size_t best = 0;
    for (size_t column = 1; column < columns; ++column) best = scores[column] > scores[best] ? column : best;
    y[row] = static_cast<float>(best);
  }
}

inline void label(size_t rows, std::initializer_list<std::int64_t> labels, const float* positions, std::int64_t* y) {
  for (size_t row = 0; row < rows; ++row) y[row] = labels.begin()[static_cast<size_t>(positions[row])];
}

// The lowest response at which the weight so far reaches half of the whole.
inline void weighted_median(size_t rows, size_t count, const float* responses, const double* weights, float* y) {
  struct Vote {
    float response;
    double weight;
  };
  const Scratch<1, Vote> scratch({room_for<Vote>(count)});
  Vote* const votes = scratch.as<Vote>(0);
  for (size_t row = 0; row < rows; ++row, responses += count) {
    // By insertion, as these ensembles have tens of members.
    for (size_t next = 0; next < count; ++next) {
      size_t place = next;
      for (; place > 0 && votes[place - 1].response > responses[next]; --place) votes[place] = votes[place - 1];
      votes[place] = {responses[next], weights[next]};
    }
    double whole = 0, so_far = 0;
    for (size_t i = 0; i < count; ++i) whole += votes[i].weight;
    size_t median = 0;
    while (median + 1 < count && (so_far += votes[median].weight) < whole / 2) ++median;
    y[row] = votes[median].response;
  }
}

}  // namespace
}  // namespace sofie_runtime
