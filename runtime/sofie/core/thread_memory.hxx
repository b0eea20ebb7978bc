// The memory that a thread keeps from one call to the next. It goes when the thread does, or the model's last Session.
// A thread_local with a destructor could do only the first, and would keep a plug-in loaded while the thread lives.
#pragma once

#include "sofie/core/guarded.hxx"
#include "sofie/core/workspace.hxx"

namespace sofie_runtime {
namespace {

// Counts the times that all threads' memory has been freed. It stands still while any Session exists.
inline size_t memory_era = 1;

// A thread's way to its memory, good for one era.
struct Shortcut {
  size_t era;
  Kept* memory;
};

struct KeptMemory {
  Kept memory;
  const void* thread;
  Shortcut* shortcut;
  KeptMemory* next;
};

struct AllThreads {
  KeptMemory* first;
  pthread_key_t key;  // Its destructor tells us of a thread's end.
  bool has_key;
};

inline Guarded<AllThreads> all_threads;

// These are behind its lock too, but a forked child must not forget them.
inline size_t memory_users = 0;
inline bool is_unloading = false;

inline void free_kept_memory(const void* thread) {
  const Lock threads(all_threads);
  for (KeptMemory** link = &threads->first; *link;) {
    if ((*link)->thread == thread) {
      (*link)->shortcut->era = 0;  // Another key's destructor may yet call the model.
      delete std::exchange(*link, (*link)->next);
    } else {
      link = &(*link)->next;
    }
  }
}

// The threads that are in the key's destructor, whose code must stay loaded until they have left it.
inline size_t ending_threads = 0;

inline void free_memory_of(void* thread) {
  __atomic_add_fetch(&ending_threads, 1, __ATOMIC_SEQ_CST);
  free_kept_memory(thread);
  __atomic_sub_fetch(&ending_threads, 1, __ATOMIC_SEQ_CST);
}

inline void give_key_back(const Lock<AllThreads>& threads) {
  if (std::exchange(threads->has_key, false)) static_cast<void>(SOFIE_PTHREAD(key_delete, threads->key));
}

// A process has few keys, and may have more models. Those that get none keep memory until their last Session goes.
inline void take_key(const Lock<AllThreads>& threads) {
  constexpr pthread_key_t half_of_all = 512;
  threads->has_key = SOFIE_PTHREAD(key_create, &threads->key, free_memory_of) == 0;
  if (threads->key >= half_of_all) give_key_back(threads);
}

// No thread that ends later may call into a library that has gone. Calls may still be running, so the memory stays.
inline void stop_watching_threads() {
  {
    const Lock threads(all_threads);
    is_unloading = true;
    give_key_back(threads);
  }
  // Not for ever: a forked child does not have the threads that it has counted.
  for (int wait = 0; wait < 1000 && __atomic_load_n(&ending_threads, __ATOMIC_SEQ_CST) > 0; ++wait) usleep(1000);
}
inline OnUnload<stop_watching_threads> threads_on_unload;

[[gnu::cold, gnu::noinline]] inline void find_memory(Shortcut& shortcut) {
  static thread_local char this_thread;
  const Lock threads(all_threads);
  // One with this address is left from a thread that ended unseen, perhaps in the middle of a call, at a fork.
  KeptMemory* kept = threads->first;
  while (kept && kept->shortcut != &shortcut) kept = kept->next;
  if (!kept) kept = threads->first = new KeptMemory{{}, &this_thread, &shortcut, threads->first};
  kept->memory.buffer = {};
  empty_out(kept->memory.inner);
  kept->thread = &this_thread;
  if (!threads->has_key && !is_unloading) take_key(threads);
  if (threads->has_key) static_cast<void>(SOFIE_PTHREAD(setspecific, threads->key, &this_thread));
  shortcut = {memory_era, &kept->memory};
}

template <class User>
Kept& memory_of_this_thread() {
  static thread_local Shortcut shortcut;
  if (__builtin_expect(shortcut.era != memory_era, 0)) find_memory(shortcut);
  return *shortcut.memory;
}

// Loaded weights each hold one. With the last, no call can be running, and every thread's memory is freed.
class MemoryUser {
 public:
  MemoryUser() {
    const Lock threads(all_threads);
    ++memory_users;
  }
  MemoryUser(const MemoryUser&) = delete;
  ~MemoryUser() {
    const Lock threads(all_threads);
    if (--memory_users > 0) return;
    ++memory_era;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);  // A fork that sees any memory freed sees the new era too.
    give_key_back(threads);
    while (threads->first) delete std::exchange(threads->first, threads->first->next);
  }
};

}  // namespace
}  // namespace sofie_runtime
