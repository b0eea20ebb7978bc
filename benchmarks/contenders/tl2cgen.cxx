// A forest that tl2cgen has compiled, and that is linked in.
#include "contender.hxx"

extern "C" void predict(float* features, int only_margin, float* score);

namespace {

struct Tl2cgen {
  explicit Tl2cgen(const char*) {}

  float predict(float* x) const {
    float score = 0;
    ::predict(x, 0, &score);
    return score;
  }
};

}  // namespace

race::Contender* race::make(const char* file, std::vector<Inputs>& calls) {
  return new EventByEvent<Tl2cgen>(file, calls);
}
