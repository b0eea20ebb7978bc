#include <cstdio>
#include <vector>

#include "tagger.hxx"

int main() {
  const sofie::tagger::Session model;

  // pt, mass, tracks, displacement
  const float jets[] = {
      45,  6,  5, 0.4f,  //
      80,  11, 7, 2.5f,  //
      120, 15, 9, 6.0f,
  };
  const std::vector<float> scores = model.infer(3, jets);
  for (float score : scores) std::printf("score %.4f\n", score);
}
