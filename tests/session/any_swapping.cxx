// Threads call whichever model is current, while one replaces the plug-in and its weights. K.so multiplies by K.
#include <atomic>
#include <filesystem>
#include <mutex>
#include <sofie/any_session.hxx>
#include <thread>

#include "support/check.hxx"

using sofie::AnySession;

static std::mutex mutex;
static AnySession current = AnySession::open("2.so");
static std::atomic<bool> is_over;
static std::atomic<int> calls[5];

static AnySession model_of_now() {
  const std::lock_guard lock(mutex);
  return current;
}

static void work(bool binds) {
  const float x[] = {1, 1, 2, 2};
  const bool keep[] = {true, true};
  const std::int64_t picks[] = {1};
  while (!is_over) {
    const AnySession model = model_of_now();
    const int factor = model.metadata("factor")[0] - '0';
    AnySession::Call call = model.bind({"x", "keep", "picks"});
    for (const int rows : {2, 2, 2}) {
      const auto out = binds ? call.run({{x, {rows, 2}}, {keep, {rows}}, {picks, {1}}})
                             : model.run({{"x", x, {rows, 2}}, {"keep", keep, {rows}}, {"picks", picks, {1}}});
      CHECK(out["kept"].data<float>()[3] == static_cast<float>(2 * factor));
      ++calls[factor];
    }
  }
}

int main() {
  std::vector<std::thread> threads;
  for (const bool binds : {true, true, false}) threads.emplace_back(work, binds);
  // These end while plug-ins that they have called are being closed.
  threads.emplace_back([] {
    while (!is_over) {
      std::thread([] {
        const AnySession model = model_of_now();
        model.run({{"x", nullptr, {0, 2}}, {"keep", nullptr, {0}}, {"picks", nullptr, {0}}});
      }).join();
    }
  });
  for (int swap = 0; swap < 60; ++swap) {
    const int factor = 2 + swap % 3;
    if (factor < 4) {
      std::filesystem::copy_file(std::to_string(factor) + ".so", "new.so");
      std::filesystem::rename("new.so", "current.so");
    }
    const AnySession next = factor < 4 ? AnySession::open("current.so") : current.with_weights("4.safetensors");
    CHECK(next.metadata("factor")[0] - '0' == factor);
    const int before = calls[factor];
    {
      const std::lock_guard lock(mutex);
      current = next;
    }
    while (calls[factor] == before) std::this_thread::yield();
  }
  is_over = true;
  for (std::thread& thread : threads) thread.join();
  std::puts("passed");
}
