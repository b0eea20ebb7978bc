// What a framework does to a model: pools of threads, forks, and slow or wrong files. test_hosts.py names the check.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <future>
#include <optional>
#include <thread>

#include "net.hxx"
#include "support/check.hxx"
#include "support/counted_memory.hxx"

using sofie::net::Session;

static thread_local void (*on_allocation)() = nullptr;

static bool may_allocate(std::size_t size) {
  if (on_allocation) on_allocation();
  CHECK(size < 1 << 26);
  return true;
}

static bool answers(const Session& model, std::size_t length = 3) {
  return model.infer(length, std::vector<float>(length, 1).data())[0] == static_cast<float>(24 * (length - 2));
}

static void wait_until(const std::atomic<int>& value, int wanted) {
  while (value < wanted) usleep(100);
}

static void scratch_goes_with_the_last_session_though_threads_live_on() {
  constexpr int count = 3;
  std::optional<Session> model;
  std::atomic<int> rounds{0}, calls{0};
  std::thread pool[count];
  for (auto& thread : pool) {
    thread = std::thread([&] {
      for (int round = 1; wait_until(rounds, round), round <= 2; ++round, ++calls) CHECK(answers(*model, 20'000));
    });
  }
  answers(Session());
  const std::size_t at_first = bytes_held;
  for (int round = 1; round <= 2; ++round) {
    model.emplace();
    ++rounds;
    wait_until(calls, round * count);
    CHECK(answers(Session("net.safetensors")) && bytes_held > at_first + count * 100'000);
    model.reset();
    CHECK(bytes_held == at_first);
  }
  ++rounds;
  for (auto& thread : pool) thread.join();
}

static void sessions_and_threads_come_and_go_at_once() {
  const auto some_sessions = [] {
    for (int i = 0; i < 20; ++i) CHECK(answers(Session(i % 3 ? "" : "net.safetensors"), 3 + i));
  };
  std::thread makers[3];
  for (auto& maker : makers) {
    maker = std::thread([&] {
      for (int i = 0; i < 20; ++i) std::thread(some_sessions).join();
    });
  }
  for (auto& maker : makers) maker.join();
}

static void a_call_from_the_destructor_of_a_key() {
  static const Session* model;
  const Session alive;
  model = &alive;
  CHECK(answers(alive));
  pthread_key_t key;
  pthread_key_create(&key, [](void*) { CHECK(answers(*model, 50)); });
  const std::size_t at_first = bytes_held;
  std::thread([&] { CHECK(answers(alive) && pthread_setspecific(key, &key) == 0); }).join();
  CHECK(bytes_held == at_first);
}

// Another thread stops at each allocation of its load and first call, and so inside every lock.
static void a_child_forked_at_any_moment_works() {
  static std::atomic<int> stops{0}, forks{0}, finished{0};
  std::thread loader([] {
    on_allocation = [] { wait_until(forks, ++stops); };
    CHECK(answers(Session()));
    on_allocation = nullptr;
    finished = 1;
  });
  while (!finished) {
    if (stops == forks) continue;
    if (fork() == 0) alarm(20), _exit(!answers(Session()));
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    ++forks;
  }
  loader.join();
  CHECK(forks > 10);
}

// A child's new thread takes over the stack of the parent's, and with it the address of its thread_local variables.
static void a_child_forked_during_calls_may_start_threads() {
  const Session model;
  std::atomic<int> calls{0}, finished{0};
  std::thread caller([&] {
    for (; !finished; ++calls) CHECK(answers(model));
  });
  for (int i = 0; i < 20; ++i) {
    wait_until(calls, calls + 1);
    if (fork() == 0) alarm(20), std::thread([&] { _exit(!answers(model)); }).join();
    int status;
    CHECK(wait(&status) > 0 && status == 0);
  }
  finished = 1;
  caller.join();
}

static void a_stalled_file_stops_nobody_else() {
  CHECK(mkfifo("stalled", 0600) == 0);
  auto stalled = std::async(std::launch::async, [] { return answers(Session("stalled")); });
  const int pipe = open("stalled", O_WRONLY), file = open("net.safetensors", O_RDONLY);
  CHECK(answers(Session()) && answers(Session("net.safetensors")));
  for (char byte; read(file, &byte, 1) == 1;) CHECK(write(pipe, &byte, 1) == 1);
  CHECK(stalled.get());
}

// operator new stops the program if one of these is read whole.
static void wrong_files_are_not_read() {
  for (const char* path : {"events.root", "long_header", "foreign", "another_model", "cut_short", "/dev/zero", "."}) {
    CHECK(throws<std::runtime_error>([&] { Session{path}; }));
  }
  CHECK(answers(Session("padded")));
}

int main(int count, char** names) {
  const std::pair<const char*, void (*)()> checks[] = {
      {"scratch", scratch_goes_with_the_last_session_though_threads_live_on},
      {"churn", sessions_and_threads_come_and_go_at_once},
      {"late_call", a_call_from_the_destructor_of_a_key},
      {"fork", a_child_forked_at_any_moment_works},
      {"fork_calls", a_child_forked_during_calls_may_start_threads},
      {"stall", a_stalled_file_stops_nobody_else},
      {"wrong_files", wrong_files_are_not_read},
  };
  alarm(120);
  for (int i = 1; i < count; ++i) {
    for (const auto& [name, check] : checks) {
      if (std::strcmp(name, names[i]) == 0) check(), std::puts(name), std::fflush(stdout);
    }
  }
}
