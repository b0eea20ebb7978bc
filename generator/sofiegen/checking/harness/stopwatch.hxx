// The loop in which `sofiegen bench` times and profiles a model. It comes before the model's plug-in, in one library.
#include <signal.h>
#include <sys/time.h>

#include <atomic>

#include "sofie/model.h"

namespace sofie_harness {

// A model that is generated for profiling calls `mark` before each step. Mark 0 is all that lies outside the steps.
static std::atomic<unsigned> current_mark;

[[gnu::always_inline]] static inline void mark(unsigned step) {
  std::atomic_signal_fence(std::memory_order_seq_cst);  // The compiler may not move work across the mark.
  current_mark.store(step, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

static void set_timer(int microseconds) {
  const itimerval timer = {{0, microseconds}, {0, microseconds}};
  setitimer(ITIMER_REAL, &timer, nullptr);
}

#pragma GCC visibility push(default)

// Makes the calls from `first` up to `end`. They take turns with these sets of inputs.
extern "C" sofie_error* sofie_repeat(const sofie_session* session, const size_t* sizes, const void* const* inputs,
                                     size_t sets, void* const* outputs, size_t first, size_t end) {
  const sofie_descriptor model = *sofie_plugin();
  for (size_t set = first % sets; first != end; ++first, set = set + 1 == sets ? 0 : set + 1) {
    sofie_error* const error = model.run(session, nullptr, sizes, inputs + set * model.input_count, outputs, 0);
    if (error) return error;
    mark(0);
  }
  return nullptr;
}

// Until it is called with null, a timer interrupts the program and counts the mark that it finds.
extern "C" void sofie_sample(uint64_t* counts) {
  static uint64_t* samples;
  static struct sigaction earlier;
  if (counts) {
    samples = counts;
    struct sigaction action = {};
    action.sa_handler = [](int) { __atomic_fetch_add(&samples[current_mark], 1, __ATOMIC_RELAXED); };
    action.sa_flags = SA_RESTART;
    sigaction(SIGALRM, &action, &earlier);
    set_timer(211);
  } else {
    set_timer(0);
    signal(SIGALRM, SIG_IGN);  // Drops one that is pending.
    sigaction(SIGALRM, &earlier, nullptr);
  }
}

#pragma GCC visibility pop

}  // namespace sofie_harness
