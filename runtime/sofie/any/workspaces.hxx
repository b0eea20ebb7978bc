// Scratch memory for an AnySession's calls. The model's own memory for each thread will not do: a thread frees that as
// it ends, in code that another thread may be unloading just then.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <thread>

#include "sofie/model.h"

namespace sofie_any {

struct Workspace : sofie_workspace {
  Workspace() : sofie_workspace{} {}
  Workspace(const Workspace&) = delete;
  ~Workspace() {
    if (release) release(this);
  }
};

// As many as there have been calls at once. Each thread looks in its own place first, and none waits.
class IdleWorkspaces {
 public:
  ~IdleWorkspaces() {
    for (const std::atomic<Workspace*>& place : places_) delete place.load();
  }

  template <class Use>
  void lend(const Use& use) {
    const std::size_t own = std::hash<std::thread::id>()(std::this_thread::get_id());
    std::unique_ptr<Workspace> workspace;
    for (std::size_t step = 0; step < count && !workspace; ++step) {
      std::atomic<Workspace*>& place = places_[(own + step) % count];
      if (place.load(std::memory_order_relaxed)) workspace.reset(place.exchange(nullptr));
    }
    if (!workspace) workspace.reset(new Workspace());
    use(workspace.get());
    for (std::size_t step = 0; step < count && workspace; ++step) {
      Workspace* none = nullptr;
      if (places_[(own + step) % count].compare_exchange_strong(none, workspace.get()))
        static_cast<void>(workspace.release());
    }
  }

 private:
  static constexpr std::size_t count = 512;
  std::atomic<Workspace*> places_[count] = {};
};

}  // namespace sofie_any
