// Scratch memory that the caller owns. A thread lends it to the model for one call, so no kernel has to pass it on.
#pragma once

#include "sofie/core/array.hxx"
#include "sofie/model.h"

namespace sofie_runtime {
namespace {

inline sofie_workspace*& lent_workspace() {
  static thread_local sofie_workspace* lent;
  return lent;
}

// For as long as it exists. Null lends nothing, and then costs nothing.
class Lending {
 public:
  explicit Lending(sofie_workspace* workspace) : place_(workspace ? &lent_workspace() : nullptr) {
    if (place_) before_ = std::exchange(*place_, workspace);
  }
  Lending(const Lending&) = delete;
  ~Lending() {
    if (place_) *place_ = before_;
  }

 private:
  sofie_workspace** place_;
  sofie_workspace* before_ = nullptr;
};

inline void empty_out(sofie_workspace& workspace) {
  if (workspace.release) workspace.release(&workspace);
}

template <class T>
void release_content(sofie_workspace* workspace) {
  delete static_cast<T*>(workspace->content);
  *workspace = {};
}

// Null if the workspace is empty, or another model has filled it.
template <class T>
T* content_of(const sofie_workspace& workspace) {
  return workspace.release == release_content<T> ? static_cast<T*>(workspace.content) : nullptr;
}

// What one user of scratch memory keeps on the CPU, in a workspace or with a thread.
struct Kept {
  Buffer buffer;
  sofie_workspace inner{};  // for an item of a ragged call

  ~Kept() { empty_out(inner); }
};

// A workspace holds a list of these.
struct Room {
  const void* user;
  Kept memory;
  Room* next;

  [[gnu::cold, gnu::noinline]] ~Room() { delete next; }
};

[[gnu::noinline]] inline Kept& room_in(sofie_workspace& workspace, const void* user) {
  Room* const first = content_of<Room>(workspace);
  for (Room* room = first; room; room = room->next) {
    if (room->user == user) return room->memory;
  }
  if (!first) empty_out(workspace);
  Room* const added = new Room{user, {}, first};
  workspace = {release_content<Room>, added};
  return added->memory;
}

}  // namespace
}  // namespace sofie_runtime
