// Usage: by_name_test PLUGIN WEIGHTS
#include <cmath>
#include <cstdio>
#include <sofie/any_session.hxx>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const auto model = sofie::AnySession::open(argv[1], argv[2]);

  // pt, mass, tracks, displacement
  const float jet[] = {80, 11, 7, 2.5f};
  const auto outputs = model.run({{"jets", jet, {1, 4}}});
  const float score = outputs["score"].data<float>()[0];

  const float expected = 0.76537263f;  // From ONNX Runtime.
  std::printf("score %.7f, expected %.7f\n", score, expected);
  return std::abs(score - expected) <= 1e-5f ? 0 : 1;
}
