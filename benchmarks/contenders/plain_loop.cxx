// What a careful user would write by hand: a branchless loop over TREES complete trees of DEPTH levels.
#include <cmath>
#include <fstream>

#include "contender.hxx"

namespace {

struct PlainLoop {
  explicit PlainLoop(const char* path) {
    std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(this), sizeof *this);
  }

  float predict(const float* x) const {
    float sum = base;
    for (int tree = 0; tree < TREES; ++tree) {
      int node = 0;
      for (int level = 0; level < DEPTH; ++level) node = 2 * node + 1 + (x[features[tree][node]] >= cuts[tree][node]);
      sum += leaves[tree][node - splits];
    }
    return 1 / (1 + std::exp(-sum));
  }

  static constexpr int splits = (1 << DEPTH) - 1;
  float base;
  int features[TREES][splits];
  float cuts[TREES][splits], leaves[TREES][splits + 1];
};

}  // namespace

race::Contender* race::make(const char* file, std::vector<Inputs>& calls) {
  return new EventByEvent<PlainLoop>(file, calls);
}
