// Many threads, many calls, bad sizes and no memory. test_under_load.py generates the models and names the check.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <thread>

#include "dense.hxx"
#include "forest.hxx"
#include "mixed.hxx"
#include "support/check.hxx"
#include "support/counted_memory.hxx"

static thread_local std::size_t allocations_left = SIZE_MAX;

static bool may_allocate(std::size_t size) { return size >> 32 == 0 && allocations_left-- != 0; }

constexpr std::size_t most_events = 40, most_hits = 12;

struct Models {
  sofie::dense::Session dense;
  sofie::forest::Session forest;
  sofie::mixed::Session mixed;
  std::vector<float> x = std::vector<float>(most_events * most_hits * 4);
  std::vector<std::int64_t> picks = std::vector<std::int64_t>(most_events, -1);

  Models() {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = std::sin(static_cast<float>(i));
  }

  // Writes three outputs for each event. The sizes vary from one call to the next.
  void call(std::size_t number, float* y) const {
    const std::size_t events = number % (most_events + 1), hits = 3 + number % (most_hits - 2);
    dense.infer_into(events, x.data(), y);
    forest.infer_into(events, x.data(), y + events);
    mixed.infer_into(events, hits, x.data(), events, picks.data(), y + 2 * events);
  }

  std::vector<float> results(std::size_t number) const {
    std::vector<float> y(3 * most_events);
    call(number, y.data());
    return y;
  }
};

// After this many calls, every pair of sizes has been seen.
constexpr std::size_t period = (most_events + 1) * (most_hits - 2);

static void eight_threads_get_what_one_gets() {
  const Models models;
  std::vector<std::vector<float>> expected;
  for (std::size_t number = 0; number < 60; ++number) expected.push_back(models.results(number));
  std::vector<std::thread> threads;
  for (std::size_t thread = 0; thread < 8; ++thread) {
    threads.emplace_back([&, thread] {
      const Models own;
      for (std::size_t call = 0; call < expected.size(); ++call) {
        const std::size_t number = (call + 7 * thread) % expected.size();
        CHECK((call % 10 ? models : own).results(number) == expected[number]);
      }
    });
  }
  for (auto& thread : threads) thread.join();
}

static void a_thread_costs_only_its_scratch_memory() {
  const Models models;
  const std::size_t weights = bytes_held;
  std::thread([&] {
    const Models again;
    again.results(1);
    CHECK(bytes_held > weights && bytes_held - weights < weights / 4);
  }).join();
  CHECK(bytes_held == weights);
}

static std::size_t resident_pages() {
  std::size_t pages = 0;
  std::FILE* file = std::fopen("/proc/self/statm", "r");
  CHECK(std::fscanf(file, "%*s %zu", &pages) == 1);
  std::fclose(file);
  return pages;
}

static void ten_million_calls_allocate_nothing() {
  const Models models;
  float y[3 * most_events];
  for (std::size_t number = 0; number < period; ++number) models.call(number, y);
  resident_pages();
  const std::size_t warm = allocations, pages = resident_pages();
  for (std::size_t number = 0; number < 5'000'000; ++number) {
    models.dense.infer_into(number % 7, models.x.data(), y);
    models.forest.infer_into(number % 5, models.x.data(), y);
    if (number % 1009 == 0) models.call(number, y);
  }
  CHECK(allocations == warm);
  CHECK(resident_pages() <= pages + 16);
}

static void bad_calls_throw_and_do_no_harm() {
  const Models models;
  const auto expected = models.results(17);
  const auto mixed = [&](std::size_t events, std::size_t hits, std::size_t picks, std::int64_t pick = 0) {
    return [=, &models] {
      std::vector<float> y(1);
      models.mixed.infer_into(events, hits, models.x.data(), picks, &pick, y.data());
    };
  };
  const auto refuses = [&](auto error, const auto& call) {
    return throws<decltype(error)>(call) && models.results(17) == expected;
  };
  constexpr std::size_t one = 1;
  CHECK(refuses(std::invalid_argument(""), mixed(1, 5, 2)));
  CHECK(refuses(std::invalid_argument(""), mixed(1, 2, 1)));
  for (std::int64_t pick : {std::int64_t{5}, std::int64_t{-6}, INT64_MAX, INT64_MIN}) {
    CHECK(refuses(std::out_of_range(""), mixed(1, 5, 1, pick)));
  }
  // The first product wraps round to 0.
  CHECK(refuses(std::length_error(""), mixed(one << 32, one << 32, one << 32)));
  CHECK(refuses(std::length_error(""), mixed(1, SIZE_MAX, 1)));
  CHECK(refuses(std::length_error(""), [&] { models.forest.infer_into(one << 62, models.x.data(), nullptr); }));
  CHECK(refuses(std::bad_alloc(), mixed(1, one << 36, 1)));
  CHECK(refuses(std::bad_alloc(), [&] { models.dense.infer(one << 40, models.x.data()); }));
}

// On a new thread each time, which has no scratch memory yet.
static void any_allocation_may_fail() {
  const auto expected = Models().results(30);
  std::size_t failures = 0;
  for (bool failed = true; failed; ++failures) {
    std::thread([&] {
      std::unique_ptr<Models> models;
      allocations_left = failures;
      failed = throws<std::bad_alloc>([&] { (models = std::make_unique<Models>())->results(30); });
      allocations_left = SIZE_MAX;
      CHECK((models ? models->results(30) : Models().results(30)) == expected);
    }).join();
  }
  CHECK(failures > 20);
}

int main(int count, char** names) {
  const std::pair<const char*, void (*)()> checks[] = {
      {"threads", eight_threads_get_what_one_gets},   {"thread_memory", a_thread_costs_only_its_scratch_memory},
      {"growth", ten_million_calls_allocate_nothing}, {"bad_calls", bad_calls_throw_and_do_no_harm},
      {"no_memory", any_allocation_may_fail},
  };
  for (int i = 1; i < count; ++i) {
    for (const auto& [name, check] : checks) {
      if (std::strcmp(name, names[i]) == 0) check(), std::puts(name);
    }
  }
}
