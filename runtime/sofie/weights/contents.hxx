// What passes between a model and the code that opens its weights file.
//
// The build rules compile that code once, in weights/open.cxx. Whichever copy the linker keeps must serve every model
// in the program. So it is stateless, uses only the C library, and has a digest of its text in its namespace's name.
#pragma once

#include "sofie/core/platform.hxx"
#include "sofie/model.h"

// For code that runs once and briefly, where the optimiser would spend far more time than it saves.
#ifdef __clang__
#define SOFIE_UNOPTIMISED __attribute__((optnone, noinline))
#else
#define SOFIE_UNOPTIMISED __attribute__((optimize("O0")))
#endif

namespace sofie_runtime {
inline namespace loader_f79a84e4 {

using std::size_t;

// A weights file inside the program, as backends/session/embedding.py puts it there.
struct Embedded {
  static constexpr size_t bytes_per_line = 52'000;

  const char* const* lines = nullptr;  // in base 85
  size_t size = 0;
  const char *begin = nullptr, *end = nullptr;                   // or as they are
  const char *checksum = nullptr, *metadata_checksum = nullptr;  // of the file that the assembler was meant to copy

  constexpr Embedded(const char* const* text, size_t bytes) : lines(text), size(bytes) {}
  constexpr Embedded(const char* first, const char* last, const char* crc32 = nullptr,
                     const char* metadata_crc32 = nullptr)
      : begin(first), end(last), checksum(crc32), metadata_checksum(metadata_crc32) {}
};

// Where a Session's weights come from.
struct Origin {
  enum Kind { own, file, memory } kind;  // `own` are those that the model was generated with.
  const char* path;                      // of the file or, for `own`, null or that by which the library was opened
  const void* data;
  size_t size;
};

// What generated code knows of its weights.
struct Expected {
  struct {
    const char *signature, *interface, *sizes, *sorted_sizes, *weights;
  } identity;
  const char* signature_in_format_1;
  const Embedded* embedded;
};

struct Text {
  char* data;
  size_t size;
};

struct Numbers {
  size_t* data;
  size_t size;
};

struct StoredTensor {
  Text name, type;
  Numbers shape;
  size_t start, end;  // among the bytes after the header
  Text own_name;      // in this model, if the file lists it as a weight
};

struct Contents {
  StoredTensor* tensors;  // in the order of their names
  size_t count;
  const char* data;
  sofie_property* metadata;  // in the order of their keys
  size_t metadata_count;
  void *file_memory, *header_memory, *names_memory;  // for the caller to free, as `metadata` is

  // Why the file is refused, if it is. Without a remedy, it should be written again.
  const char *cause, *remedy;
  bool lacks_memory;
};

[[gnu::visibility("hidden")]] void open_with_linked_code(const Origin&, const Expected&, Contents&);

}  // namespace loader_f79a84e4

namespace {

// Keeps the first cause, from which any others follow. Gives false.
SOFIE_UNOPTIMISED inline bool refuse(Contents& contents, const char* cause, const char* remedy = nullptr) {
  if (contents.cause) return false;
  contents.cause = cause;
  contents.remedy = remedy;
  return false;
}

SOFIE_UNOPTIMISED inline int compare(const Text& text, const char* other, size_t size) {
  const size_t common = text.size < size ? text.size : size;
  const int order = common ? std::memcmp(text.data, other, common) : 0;
  return order ? order : (text.size > size) - (text.size < size);
}

SOFIE_UNOPTIMISED inline bool equals(const Text& text, const char* other) {
  return compare(text, other, std::strlen(other)) == 0;
}

// The first of that name, or null.
SOFIE_UNOPTIMISED inline StoredTensor* find_tensor(const Contents& contents, const char* name, size_t size) {
  StoredTensor* found = nullptr;
  for (size_t low = 0, high = contents.count; low < high;) {
    const size_t middle = (low + high) / 2;
    const int order = compare(contents.tensors[middle].name, name, size);
    if (order == 0) found = contents.tensors + middle;
    order < 0 ? low = middle + 1 : high = middle;
  }
  return found;
}

}  // namespace
}  // namespace sofie_runtime
