// All the sessions that use a model's embedded weights share one copy, which goes when the last of them does.
#pragma once

#include "sofie/core/guarded.hxx"

namespace sofie_runtime {
namespace {

struct SharedCopy {
  const void* model;
  std::weak_ptr<const void> weights;
  SharedCopy* next;
};

struct SharedCopies {
  SharedCopy* first;
};

inline Guarded<SharedCopies> shared_copies;

[[gnu::cold, gnu::noinline]] inline void forget_shared_copies() {
  const Lock copies(shared_copies);
  while (copies->first) delete std::exchange(copies->first, copies->first->next);
}
inline OnUnload<forget_shared_copies> copies_on_unload;

// A copy that fits, or else a new one. Threads that come meanwhile wait for it, so `load` must not wait for a file.
template <class Fits, class Load>
std::shared_ptr<const void> shared_weights(const void* model, const Fits& fits, const Load& load) {
  const Lock copies(shared_copies);
  SharedCopy* unused = nullptr;
  for (SharedCopy* copy = copies->first; copy; copy = copy->next) {
    std::shared_ptr<const void> weights = copy->weights.lock();
    if (weights && copy->model == model && fits(weights)) return weights;
    if (!weights) unused = copy;
  }
  if (!unused) unused = copies->first = new SharedCopy{nullptr, {}, copies->first};
  std::shared_ptr<const void> weights = load();
  unused->model = model;
  unused->weights = weights;
  return weights;
}

}  // namespace
}  // namespace sofie_runtime
