// Global state that threads share, and that survives a fork, the destructors of globals and the closing of a plug-in.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

// A value behind a lock. It needs neither constructing nor destroying, so it works at any time.
template <class T>
struct Guarded {
  static_assert(std::is_trivially_destructible_v<T>);
  T value{};
  pid_t holder = 0;  // The process, so that a forked child can tell a holder that it does not have.
};

template <class T>
class Lock {
 public:
  [[gnu::noinline]] explicit Lock(Guarded<T>& guarded) : guarded_(guarded) {
    const pid_t self = getpid();
    pid_t holder;
    while ((holder = __atomic_exchange_n(&guarded.holder, self, __ATOMIC_ACQUIRE)) == self) usleep(50);
    if (holder != 0) guarded.value = T{};  // The fork caught it half changed.
  }
  Lock(const Lock&) = delete;
  ~Lock() { __atomic_store_n(&guarded_.holder, 0, __ATOMIC_RELEASE); }

  T* operator->() const { return &guarded_.value; }

 private:
  Guarded<T>& guarded_;
};

// A global of this type calls the function when its library is closed or the program ends.
template <void (*Function)()>
struct OnUnload {
  ~OnUnload() { Function(); }
};

}  // namespace
}  // namespace sofie_runtime
