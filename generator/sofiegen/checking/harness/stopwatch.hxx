// The library through which `sofiegen bench` times and profiles a model. Its functions give null, or an error.
#include <signal.h>
#include <sys/time.h>

#include <atomic>
#include <chrono>
#include <memory>

namespace sofie_harness {

// A model that is generated for profiling calls `mark` before each step. Mark 0 is all that lies outside the steps.
static std::atomic<unsigned> current_mark;

[[gnu::always_inline]] static inline void mark(unsigned step) {
  std::atomic_signal_fence(std::memory_order_seq_cst);  // The compiler may not move work across the mark.
  current_mark.store(step, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

}  // namespace sofie_harness

#include "timed_model.hxx"

namespace sofie_harness {

struct Stopwatch {
  Model::Session session;
  Model::Sizes sizes{};
  std::vector<Model::Inputs> inputs{};
  Model::Outputs outputs{};
  std::size_t next = 0;

  void call() {
    Model::call(session, sizes, inputs[next], outputs);
    __asm__ volatile("" : : "r"(&outputs) : "memory");  // The outputs count as read.
    if (++next == inputs.size()) next = 0;
  }
};

static std::atomic<std::uint64_t> samples[mark_count];

// While it lives, a timer interrupts the program and counts the mark that it finds.
class Sampling {
 public:
  Sampling() {
    struct sigaction action = {};
    action.sa_handler = [](int) { ++samples[current_mark]; };
    action.sa_flags = SA_RESTART;
    sigaction(SIGALRM, &action, &earlier_);
    set_timer(211);
  }
  ~Sampling() {
    set_timer(0);
    signal(SIGALRM, SIG_IGN);  // Drops one that is pending.
    sigaction(SIGALRM, &earlier_, nullptr);
  }

 private:
  static void set_timer(int microseconds) {
    const itimerval timer = {{0, microseconds}, {0, microseconds}};
    setitimer(ITIMER_REAL, &timer, nullptr);
  }

  struct sigaction earlier_;
};

template <class Action>
const char* guarded(const Action& action) {
  static std::string message;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

#pragma GCC visibility push(default)
extern "C" {

const char* sofie_open(Stopwatch** watch, const char* weights_path) {
  return guarded([&] { *watch = new Stopwatch{Model::Session(weights_path)}; });
}

void sofie_close(Stopwatch* watch) { delete watch; }

const char* sofie_isa(const Stopwatch* watch) { return watch->session.isa(); }

// Takes the sizes of a call, and the inputs that the calls take turns with.
const char* sofie_prepare(Stopwatch* watch, const char* bytes, std::size_t size) {
  return guarded([&] {
    Data data;
    data.append({bytes, size});
    watch->sizes = read_sizes<Model>(data);
    watch->inputs.resize(data.count());
    for (Model::Inputs& inputs : watch->inputs) inputs = read_tensors<Model::Inputs>(data);
    watch->outputs = make_outputs<Model>(watch->sizes);
    watch->next = 0;
  });
}

const char* sofie_time(Stopwatch* watch, std::size_t calls, double* seconds) {
  return guarded([&] {
    const auto start = std::chrono::steady_clock::now();
    for (; calls > 0; --calls) watch->call();
    *seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  });
}

const char* sofie_profile(Stopwatch* watch, std::size_t calls, std::uint64_t* counts) {
  return guarded([&] {
    const Sampling sampling;
    for (; calls > 0; --calls) {
      watch->call();
      mark(0);
    }
    for (auto& count : samples) *counts++ = count.exchange(0);
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace sofie_harness
