// Replaces operator new, to count what a program holds. The program defines `may_allocate`.
#pragma once

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

static std::atomic<std::size_t> allocations, bytes_held;
[[maybe_unused]] static bool may_allocate(std::size_t size);

// Clang's ThreadSanitizer defines these itself.
#ifndef THREAD_SANITIZER
[[gnu::noinline]] void* operator new(std::size_t size, std::align_val_t alignment) {
  void* data = nullptr;
  if (!may_allocate(size) || posix_memalign(&data, static_cast<std::size_t>(alignment), size)) throw std::bad_alloc();
  ++allocations;
  bytes_held += malloc_usable_size(data);
  return data;
}
[[gnu::noinline]] void* operator new(std::size_t size) { return operator new(size, std::align_val_t{16}); }
[[gnu::noinline]] void operator delete(void* data) noexcept {
  bytes_held -= malloc_usable_size(data);
  std::free(data);
}
[[gnu::noinline]] void operator delete(void* data, std::size_t) noexcept { operator delete(data); }
[[gnu::noinline]] void operator delete(void* data, std::align_val_t) noexcept { operator delete(data); }
[[gnu::noinline]] void operator delete(void* data, std::size_t, std::align_val_t) noexcept { operator delete(data); }
#endif
