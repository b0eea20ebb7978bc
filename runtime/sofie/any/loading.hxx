// Loads a plug-in, and unloads it when its last user has gone.
#pragma once

#include <memory>
#include <mutex>

#include "sofie/any/model.hxx"
#include "sofie/plugin.h"

#if defined(__SANITIZE_THREAD__)
#define SOFIE_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define SOFIE_THREAD_SANITIZER
#endif
#endif

namespace sofie_any {

// The dynamic loader has a lock, but ThreadSanitizer cannot see it. It would take a plug-in that comes where another
// has gone for the same memory. Other builds take no lock of their own, which could deadlock with the loader's.
inline std::unique_lock<std::recursive_mutex> as_the_loader_does() {
#ifdef SOFIE_THREAD_SANITIZER
  static std::recursive_mutex* const mutex = new std::recursive_mutex();
  return std::unique_lock(*mutex);
#else
  return {};
#endif
}

inline Code load(const std::string& path) {
  const auto unload = [](sofie_library* library) {
    const auto lock = as_the_loader_does();
    sofie_close_library(library);
    delete library;
  };
  const std::shared_ptr<sofie_library> library(new sofie_library(), unload);
  const auto lock = as_the_loader_does();
  if (!sofie_open_library(library.get(), path.c_str())) throw std::runtime_error(library->message);
  return {library, library->model, path};
}

}  // namespace sofie_any
