// Uses the generated classes as an experiment's code does. test_session.py generates the models.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <thread>
#include <type_traits>

namespace sofie::dense {
class Session;
}

#include "dense.hxx"
#include "pair.hxx"
#include "pick.hxx"
#include "riap.hxx"
#include "support/check.hxx"
#include "support/counted_memory.hxx"

using Dense = sofie::dense::Session;
using Pair = TMVA_SOFIE_pair::Session;

static bool may_allocate(std::size_t) { return true; }

static std::vector<float> events(std::size_t count) {
  std::vector<float> x(count * 6);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<float>(i));
  return x;
}

static void describes_itself() {
  static_assert(Dense::output_sizes(5)[0] == 15);
  CHECK(Dense::inputs()[0].name == "x" && Dense::inputs()[0].type == "float32");
  CHECK((Dense::outputs()[0].shape == std::vector<std::int64_t>{-1, 3}));
  CHECK((Pair::output_shapes(2, 2)[1] == Pair::Shape{4}));
}

static void has_the_calls_of_sofie() {
  const Pair pair("", 100, 100);
  const float a[] = {1, 2}, b[] = {10, 20};
  static_assert(std::is_same_v<decltype(pair.infer(2, a, 2, b)), std::vector<std::vector<float>>>);
  CHECK((pair.infer(2, a, 2, b) == std::vector<std::vector<float>>{{11, 22}, {1, 2, 10, 20}}));
  CHECK((pair.infer(2, a, 1, b) == std::vector<std::vector<float>>{{11, 12}, {1, 2, 10}}));
  CHECK(throws<std::invalid_argument>([&] { pair.infer(2, a, 0, b); }));

  const Dense dense;
  const auto x = events(1);
  CHECK(dense.infer(x.data()) == dense.infer(1, x.data()));
  CHECK(dense.infer(0, nullptr).empty());
  dense.infer_into(0, nullptr, nullptr);
  CHECK(throws<std::length_error>([&] { dense.infer_into(std::size_t{1} << 63, x.data(), nullptr); }));
  CHECK(throws<std::length_error>([&] { dense.infer(-1, x.data()); }));
}

static void survives_copies_and_moves() {
  const auto x = events(9);
  auto original = std::make_unique<Dense>();
  const auto y = original->infer(9, x.data());
  const Dense moved = std::move(*original);
  CHECK(original->infer(9, x.data()) == y);
  original.reset();
  CHECK(moved.infer(9, x.data()) == y);
  CHECK(Dense("dense.safetensors").infer(9, x.data()) == y);
  CHECK(Dense("retrained/dense.safetensors").infer(9, x.data()) != y);
}

[[maybe_unused]] static void shares_weights_and_reuses_scratch() {
  const auto x = events(50);
  std::vector<float> y(150);
  const std::size_t at_first = allocations;
  const Dense first;
  first.infer_into(50, x.data(), y.data());
  const std::size_t warm = allocations;
  CHECK(warm > at_first);

  const Dense second, copy = first;
  for (std::size_t count = 0; count <= 50; ++count) (count % 2 ? second : copy).infer_into(count, x.data(), y.data());
  CHECK(allocations == warm);
}

static void takes_other_types_a_seed_and_sizes_from_data() {
  const sofie::pick::Session model;
  const std::int32_t x[] = {5, 6, 7};
  const std::uint8_t keep[] = {1, 0, 2};
  const auto [picked, noise] = model.infer(3, x, keep, 11);
  CHECK((picked == std::vector<std::int32_t>{5, 7}) && noise != std::get<1>(model.infer(3, x, keep, 12)));

  std::vector<std::int32_t> grown(3);
  std::vector<double> again(3);
  const std::size_t warm = allocations;
  const auto shapes = model.infer_into(3, x, keep, grown, again.data(), 11);
  CHECK(allocations == warm);
  CHECK(grown == picked && again == noise && shapes[0].size() == 1 && shapes[0][0] == 2 && shapes[1][0] == 3);
  CHECK(model.infer_into(0, nullptr, nullptr, grown, nullptr, 0)[0][0] == 0 && grown.empty());
}

// The second model is the first, exported with its inputs and its outputs in the other order.
template <class Session>
static void takes_tensors_by_name() {
  const Session model;
  const float a[] = {1, 2}, b[] = {10};
  typename Session::Inputs given;
  given.n_N = 2, given.in_a = a, given.in_b = b;
  CHECK(throws<std::invalid_argument>([&] { model.infer(given); }, "n_M"));
  given.n_M = 1;
  auto found = model.infer(given);
  CHECK((found.out_sum == std::vector<float>{11, 12} && found.out_joined == std::vector<float>{1, 2, 10}));
  CHECK(model.infer({1, 2, a, b}).out_joined == found.out_joined);

  const std::size_t warm = allocations;
  model.infer_into({1, 1, a, b}, found);
  CHECK(allocations == warm && found.out_joined.size() == 2 && found.out_joined[1] == 10);
  CHECK(throws<std::invalid_argument>([&] { model.infer({1, 2, a, nullptr}); }, "in_b"));
  CHECK(model.infer({0, 0, nullptr, nullptr}).out_sum.empty());
  CHECK(throws<std::length_error>([&] { model.infer({1, std::size_t{1} << 60, a, b}); }));
}

static void uses_the_callers_workspace() {
  const Dense model, retrained("retrained/dense.safetensors");
  const auto x = events(50);
  std::vector<float> y(150);
  const std::size_t before = bytes_held;
  {
    Dense::Workspace first;
    model.infer_into(first, 50, x.data(), y.data());
    Dense::Workspace second = std::move(first);
    std::thread([&] {
      const std::size_t warm = allocations;
      for (std::size_t count = 0; count <= 50; ++count) retrained.infer_into(second, count, x.data(), y.data());
      CHECK(allocations == warm);
    }).join();
    CHECK(throws<std::length_error>([&] { model.infer(second, ~std::size_t(), x.data()); }));
  }
  CHECK(bytes_held == before);
  CHECK(retrained.infer(50, x.data()) == y);
#ifndef THREAD_SANITIZER
  CHECK(bytes_held > before);  // So the calls above did need scratch memory, and the loan has ended.
#endif
  Dense::Workspace workspace;
  CHECK(model.infer(workspace, x.data()) == model.infer(workspace, {1, x.data()}).out_y);
}

static void takes_many_items() {
  using Sizes = std::vector<std::size_t>;
  const Pair pair;
  const float a[] = {1, 2, 3}, b[] = {10, 20, 30};
  const auto found = pair.infer_each(3, Sizes{0, 2, 2, 3}, a, 1, b);
  CHECK(
      (found.out_sum == std::vector<float>{11, 12, 33} && found.out_joined == std::vector<float>{1, 2, 10, 20, 3, 30}));
  CHECK(pair.infer_each(0, 1, nullptr, 1, nullptr).out_sum.empty());
  for (const Sizes& offsets : {Sizes{}, {0, 1}, {0, 1, 2, 3}, {1, 2, 3}, {0, 2, 1}}) {
    CHECK(throws<std::invalid_argument>([&] { pair.infer_each(2, offsets, a, 1, b); }, "offsets of the size N"));
  }

  const sofie::pick::Session pick;
  const std::int32_t x[] = {5, 6, 7};
  const std::uint8_t keep[] = {1, 0, 1};
  sofie::pick::Session::Workspace workspace;
  sofie::pick::Session::Outputs each = pick.infer_each(1, 3, x, keep, 0);
  const auto shapes = pick.infer_each_into(workspace, 3, Sizes{0, 2, 2, 3}, x, keep, each, 11);
  CHECK((each.out_picked == std::vector<std::int32_t>{5, 7}) && shapes[1][0][0] == 0 && shapes[2][0][0] == 1);
  CHECK(each.out_noise.size() == 3 && each.out_noise[2] == std::get<1>(pick.infer(1, x + 2, keep + 2, 13))[0]);
}

static void serves_many_threads() {
  const Dense shared;
  const auto x = events(70);
  std::vector<std::vector<float>> expected;
  for (std::size_t count = 0; count <= 70; ++count) expected.push_back(shared.infer(count, x.data()));
  std::vector<std::thread> threads;
  for (std::size_t thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      for (std::size_t call = 0; call < 300; ++call) {
        const std::size_t count = (call + 9 * thread) % 71;
        CHECK((call % 10 ? shared : Dense()).infer(count, x.data()) == expected[count]);
      }
    });
  }
  for (auto& thread : threads) thread.join();
}

int main() {
  describes_itself();
  has_the_calls_of_sofie();
  survives_copies_and_moves();
  takes_other_types_a_seed_and_sizes_from_data();
  takes_tensors_by_name<Pair>();
  takes_tensors_by_name<sofie::riap::Session>();
  uses_the_callers_workspace();
  takes_many_items();
  serves_many_threads();
#ifndef THREAD_SANITIZER
  shares_weights_and_reuses_scratch();
#endif
  std::puts("passed");
}
