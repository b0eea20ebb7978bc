// What a careful user would write by hand: a branchless loop over complete trees. Built with -O3 -march=native.
#include <cmath>
#include <fstream>

namespace {

constexpr int trees = 500, depth = 6, splits = (1 << depth) - 1;

struct {
  float base;
  int features[trees][splits];
  float cuts[trees][splits], leaves[trees][splits + 1];
} forest;

}  // namespace

void load_plain_loop(const char* path) {
  std::ifstream(path, std::ios::binary).read(reinterpret_cast<char*>(&forest), sizeof forest);
}

float plain_loop(const float* x) {
  float sum = forest.base;
  for (int tree = 0; tree < trees; ++tree) {
    int node = 0;
    for (int level = 0; level < depth; ++level) {
      node = 2 * node + 1 + (x[forest.features[tree][node]] >= forest.cuts[tree][node]);
    }
    sum += forest.leaves[tree][node - splits];
  }
  return 1 / (1 + std::exp(-sum));
}
