// Calls test_ragged_calls.py's tagger with flat arrays and offsets.
#include <cmath>
#include <stdexcept>
#include <thread>

#include "support/check.hxx"
#include "support/counted_memory.hxx"
#include "tagger.hxx"

using Session = sofie::tagger::Session;

static bool may_allocate(std::size_t) { return true; }

int main() {
  std::vector<std::size_t> offsets = {0};
  for (std::size_t jet = 0; jet < 20; ++jet) offsets.push_back(offsets.back() + (jet == 3 ? 100 : 1 + jet * 7 % 12));
  std::vector<float> tracks(offsets.back() * 6), expected;
  for (std::size_t i = 0; i < tracks.size(); ++i) tracks[i] = std::sin(static_cast<float>(i));
  std::vector<std::int64_t> leading(20);
  expected.reserve(20 * 3);
  Session::Outputs found;
  found.out_flavour.reserve(20 * 3), found.out_origin.reserve(offsets.back() * 90);

  const std::size_t before = bytes_held;
  {
    const Session model;
    for (std::size_t jet = 0; jet < 20; ++jet) {
      const auto one = model.infer(1, offsets[jet + 1] - offsets[jet], &tracks[offsets[jet] * 6], &leading[jet]);
      expected.insert(expected.end(), one[0].begin(), one[0].end());
    }
    const auto check = [&](auto&... workspace) {
      leading[9] = 1000;
      CHECK(throws<std::out_of_range>(
          [&] { model.infer_each(workspace..., 20, 1, offsets, tracks.data(), leading.data()); }));
      leading[9] = 0;
      std::size_t warm = 0;
      for (int call = 0; call < 2; ++call) {
        warm = allocations;
        model.infer_each_into(workspace..., 20, 1, offsets, tracks.data(), leading.data(), found);
        CHECK(found.out_flavour == expected && found.out_origin.size() == offsets.back() * 90);
      }
      CHECK(allocations == warm);
    };
    Session::Workspace workspace;
    check(workspace);
    check();
    const std::size_t without_thread = bytes_held;
    std::thread(check).join();
    CHECK(bytes_held == without_thread);
  }
  CHECK(bytes_held - before < 200);
  std::puts("passed");
}
