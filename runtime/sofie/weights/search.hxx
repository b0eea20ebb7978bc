// Finds the weights of a model that was generated with --weights file. docs/guide/weights.md gives the order.
#pragma once

#include "sofie/weights/binary.hxx"

namespace sofie_runtime {
namespace {

// Also for a broken link, or a folder that cannot be read. To pass over those would open some other file.
[[gnu::cold, gnu::noinline]] inline bool may_exist(const char* path) {
  char unused;
  return readlink(path, &unused, 1) >= 0 || (errno != ENOENT && errno != ENOTDIR);
}

[[gnu::cold, gnu::noinline]] inline bool have_same_bytes(const char* path, const char* other_path) {
  std::FILE *const one = std::fopen(path, "rbe"), *const other = std::fopen(other_path, "rbe");
  bool agree = one && other;
  char bytes[4096], other_bytes[sizeof bytes];
  for (size_t size = sizeof bytes; agree && size == sizeof bytes;) {
    size = std::fread(bytes, 1, sizeof bytes, one);
    agree = std::fread(other_bytes, 1, sizeof bytes, other) == size && std::memcmp(bytes, other_bytes, size) == 0;
  }
  if (one) std::fclose(one);
  if (other) std::fclose(other);
  return agree;
}

// The first place that has the name is taken, whatever that file holds. Each function tells whether it has found one.
struct Search {
  const char* name;  // If it is empty, the file is named after the binary.
  const BinaryPaths& holder;
  std::string found, tried;

  [[gnu::cold, gnu::noinline]] bool at(std::initializer_list<std::string_view> parts) {
    found = joined(parts);
    if (may_exist(found.c_str())) return true;
    const std::string line = joined({"\n  ", found, "\n"});
    if (joined({tried, "\n"}).find(line) == line.npos) tried.append(line.data(), line.size() - 1);
    return false;
  }

  [[gnu::cold, gnu::noinline]] std::string name_for(const char* binary) const {
    const char* const slash = std::strrchr(binary, '/');
    return *name ? joined({name}) : joined({slash ? slash + 1 : binary, ".safetensors"});
  }

  // A program may rely on this file, and its user may mean another.
  [[gnu::cold]] bool in_working_folder() {
    if (access(".", X_OK) != 0 || !at({name})) return false;
    if (in_environment() && !have_same_bytes(name, found.c_str())) {
      raise<std::runtime_error>({name, " in the working folder and ", found, " of SOFIE_WEIGHTS_PATH differ, and ",
                                 "either may be meant. Give Session the path of one, or remove the other."});
    }
    found = name;
    return true;
  }

  [[gnu::cold, gnu::noinline]] bool in_environment() { return in_each(std::getenv("SOFIE_WEIGHTS_PATH"), &Search::in); }

  [[gnu::cold]] bool in_runfiles() {
#ifdef SOFIE_WEIGHTS_RUNFILE
    for (const char* root : {std::getenv("RUNFILES_DIR"), std::getenv("TEST_SRCDIR")}) {
      if (root && *root && at({root, "/" SOFIE_WEIGHTS_RUNFILE})) return true;
    }
    for (const char* program : {binaries().executable.as_named, binaries().executable.target}) {
      if (*program && at({program, ".runfiles/" SOFIE_WEIGHTS_RUNFILE})) return true;
    }
#endif
    return false;
  }

  [[gnu::cold]] bool in_compiled_folders() {
#ifdef SOFIE_WEIGHTS_DIRS
    return in_each(SOFIE_WEIGHTS_DIRS, &Search::from_binary);
#else
    return false;
#endif
  }

  // If the binary is a link, its weights may lie with the link or with the target. Nothing tells which is meant.
  [[gnu::cold, gnu::noinline]] bool from_binary(std::string_view folder) {
    if (!folder.empty() && folder[0] == '/') return in(folder);
    if (!near(holder.as_named, folder)) return near(holder.target, folder);
    const std::string first = found;
    if (near(holder.target, folder) && found != first && !have_same_bytes(first.c_str(), found.c_str())) {
      raise<std::runtime_error>({first, " and ", found, " differ, and either may be meant, as ", holder.as_named,
                                 " is a link. Give Session the path of one, or remove the other."});
    }
    found = first;
    return true;
  }

 private:
  [[gnu::cold, gnu::noinline]] bool in(std::string_view folder) { return at({folder, "/", name_for(holder.as_named)}); }

  [[gnu::cold, gnu::noinline]] bool near(const char* binary, std::string_view folder) {
    const char* const slash = std::strrchr(binary, '/');
    if (!slash) return false;
    return at({{binary, static_cast<size_t>(slash + 1 - binary)}, folder, folder.empty() ? "" : "/", name_for(binary)});
  }

  // An empty entry stands for nothing, since `PATH=new:$PATH` often leaves one.
  [[gnu::cold, gnu::noinline]] bool in_each(const char* folders, bool (Search::*look)(std::string_view)) {
    while (folders && *folders) {
      const size_t length = std::strcspn(folders, ":");
      if (length && (this->*look)({folders, length})) return true;
      folders += length + (folders[length] == ':');
    }
    return false;
  }
};

// An origin in which the model's own weights have become a file.
class Located {
 public:
  [[gnu::cold, gnu::noinline]] Located(const Origin& given, const char* name) : origin_(given) {
    if (given.kind != Origin::own) return;
    BinaryPaths holder = binaries().holder;
    if (given.path) find_paths(given.path, holder);
    Search search{name, holder, {}, {}};
#ifdef SOFIE_PLUGIN
    // Trainings of one model have one name, so a plug-in takes nothing that happens to lie in the working folder.
    const bool is_found =
        search.from_binary("") || search.in_runfiles() || search.in_compiled_folders() || search.in_environment();
#else
    const bool is_found = search.in_working_folder() || search.in_environment() || search.in_runfiles() ||
                          search.from_binary("") || search.in_compiled_folders();
#endif
    if (!is_found) {
      raise<std::runtime_error>({search.name_for(holder.as_named),
                                 ": No such file or directory. Give Session the path of the model's .safetensors file, "
                                 "or add its folder to SOFIE_WEIGHTS_PATH. It was looked for as:",
                                 search.tried});
    }
    path_.swap(search.found);
    origin_ = {Origin::file, path_.c_str(), nullptr, 0};
  }
  Located(const Located&) = delete;

  operator const Origin&() const { return origin_; }

 private:
  std::string path_;
  Origin origin_;
};

}  // namespace
}  // namespace sofie_runtime
