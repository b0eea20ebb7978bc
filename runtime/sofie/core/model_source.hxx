// What every generated source says around its model.
#pragma once

#include "sofie/core/error.hxx"

namespace sofie_runtime {
namespace {

// Generated code states the number that it was written for. Raise it when the meaning of a kernel call changes.
constexpr int interface_version = 6;

inline bool require_only_model(const char* linked, const char* own, const char* name_space) {
  if (__builtin_strcmp(linked, own) != 0) {
    raise<std::logic_error>({"Two models have the namespace ", name_space, ". Give one another --namespace."});
  }
  return true;
}

inline void require_field(bool is_set, const char* field) {
  if (!is_set) raise<std::invalid_argument>({"The field ", field, " of Session::Inputs is not set. Give it a value."});
}

}  // namespace
}  // namespace sofie_runtime

// clang-format off
// One text serves models that need a parameter or a type and models that do not.
#define SOFIE_BEGIN_MODEL \
  _Pragma("GCC diagnostic push") \
  _Pragma("GCC diagnostic ignored \"-Wunused-parameter\"") \
  _Pragma("GCC diagnostic ignored \"-Wunused-variable\"") \
  _Pragma("GCC diagnostic ignored \"-Wunused-local-typedefs\"") \
  _Pragma("GCC diagnostic ignored \"-Wshadow\"") \
  _Pragma("GCC diagnostic ignored \"-Woverlength-strings\"") \
  _Pragma("GCC diagnostic ignored \"-Wtype-limits\"")
#define SOFIE_END_MODEL _Pragma("GCC diagnostic pop")

// The linker cannot compare inline code or shared libraries. So if another model has this namespace, and one
// `linked_model` stands in for both, the program stops as it starts. Where -fvisibility=hidden keeps those apart, each
// user of the header checks that `linked_digest`, and so every other function, comes from the model that it expects.
#define SOFIE_ONLY_MODEL_IN(name_space, digest, linkage) \
  linkage const char* volatile linked_model = digest; \
  linkage const char* linked_digest() { return linked_model; } \
  static bool require_this_model(const char* linked) { \
    return sofie_runtime::require_only_model(linked, digest, name_space); \
  } \
  [[maybe_unused]] static const bool is_only_model = require_this_model(linked_model)

// Has the assembler copy a file from beside the source, between the symbols `name` and `name`_end.
// Under -flto, sources with the same weights meet in one assembler file.
#if defined(__CUDA_ARCH__) || defined(__SYCL_DEVICE_ONLY__)
#define SOFIE_COPY_FILE(name, end, path)
#else
#define SOFIE_COPY_FILE(name, end, path) \
  asm(".ifndef " name "\n.pushsection .rodata\n.weak " name ", " end "\n.hidden " name ", " end "\n" \
      name ":\n.incbin \"" path "\"\n" end ":\n.popsection\n.endif");
#endif
#ifndef SOFIE_SOURCE_PATH
#define SOFIE_SOURCE_PATH __FILE__
#endif
#define SOFIE_WEIGHTS_BESIDE(name, suffix) \
  SOFIE_COPY_FILE(#name, #name "_end", SOFIE_SOURCE_PATH suffix) \
  extern "C" [[gnu::visibility("hidden")]] const char name[], name##_end[]
// clang-format on
