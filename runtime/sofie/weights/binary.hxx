// Tells where the executable or shared library that holds this code lies. It does without dladdr, which needs -ldl
// before glibc 2.34. No --header-only model includes it, so it may have system headers of its own.
#pragma once

#ifdef __linux__
#include <link.h>
#include <sys/auxv.h>
#endif

#include "sofie/core/error.hxx"
#include "sofie/weights/contents.hxx"

namespace sofie_runtime {
namespace {

// Both paths are absolute, and their folders have no links. They are empty where they cannot be found.
struct BinaryPaths {
  static constexpr size_t longest = 4096;
  char as_named[longest];  // which may be a link
  char target[longest];
};

[[gnu::cold, gnu::noinline]] inline void resolve(const char* path, char* to) {
  if (!realpath(path, to)) *to = 0;
}

[[gnu::cold, gnu::noinline]] inline void find_paths(const char* path, BinaryPaths& paths) {
  const char* const slash = std::strrchr(path, '/');
  const std::string_view name = slash ? slash + 1 : path;
  resolve(joined({{path, static_cast<size_t>(name.data() - path)}, "."}).c_str(), paths.as_named);
  const std::string whole = joined({paths.as_named, "/", name});
  const bool is_known = *paths.as_named && whole.size() < BinaryPaths::longest;
  std::strcpy(paths.as_named, is_known ? whole.c_str() : "");
  resolve(path, paths.target);
}

struct Binaries {
  BinaryPaths executable, holder;  // The holder is the executable, or a shared library.

#ifdef __linux__
  [[gnu::cold, gnu::noinline]] Binaries() {
    if (const auto path = getauxval(AT_EXECFN)) find_paths(reinterpret_cast<const char*>(path), executable);
    // That path is relative to where the program started, which a library that is opened later cannot know.
    char running[BinaryPaths::longest];
    resolve("/proc/self/exe", running);
    // Where the dynamic linker is itself run as the program, it has no base, and is what /proc names.
    if (*running && getauxval(AT_BASE) && std::strcmp(running, executable.target) != 0) find_paths(running, executable);
    dl_iterate_phdr(take_if_holder, this);
  }

  SOFIE_UNOPTIMISED static int take_if_holder(dl_phdr_info* binary, size_t, void* address) {
    Binaries& self = *static_cast<Binaries*>(address);
    for (const auto* part = binary->dlpi_phdr; part != binary->dlpi_phdr + binary->dlpi_phnum; ++part) {
      const size_t offset = reinterpret_cast<std::uintptr_t>(address) - binary->dlpi_addr - part->p_vaddr;
      if (part->p_type != PT_LOAD || offset >= part->p_memsz) continue;
      *binary->dlpi_name ? find_paths(binary->dlpi_name, self.holder) : void(self.holder = self.executable);
      return 1;
    }
    return 0;
  }
#endif
};

[[gnu::cold, gnu::noinline]] inline const Binaries& binaries() {
  static Binaries found;
  return found;
}

// At once, as later the program may change its folder, or a link be pointed at another release.
[[maybe_unused]] inline const Binaries& binaries_at_start = binaries();

}  // namespace
}  // namespace sofie_runtime
