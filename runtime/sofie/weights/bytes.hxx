// Where the bytes of a weights file come from: the program itself, a caller's memory, or a file that is read no further
// than needed.
#pragma once

#include "sofie/weights/contents.hxx"

namespace sofie_runtime {
namespace {

// Without `hot`, GCC sees that only cold code calls it, and optimises it for size.
[[gnu::noinline, gnu::hot]] inline void decode_base_85(const Embedded& embedded, char* to) {
  unsigned char values[256] = {};
  for (unsigned char digit = 0; digit < 85; ++digit) values['#' + digit] = digit;
  values[size_t{'}'}] = '?' - '#', values[size_t{'~'}] = '\\' - '#';
  const char* const* line = embedded.lines;
  for (char* const end = to + embedded.size; to < end;) {
    const auto* digits = reinterpret_cast<const unsigned char*>(*line++);
    char* const stop = static_cast<size_t>(end - to) < embedded.bytes_per_line ? end : to + embedded.bytes_per_line;
    for (; to < stop; to += 4, digits += 5) {
      const std::uint32_t word = values[digits[0]] * (85u * 85 * 85 * 85) + values[digits[1]] * (85u * 85 * 85) +
                                 values[digits[2]] * (85u * 85) + values[digits[3]] * 85u + values[digits[4]];
      std::memcpy(to, &word, sizeof word);
    }
  }
}

SOFIE_UNOPTIMISED inline bool resize(Contents& contents, void*& memory, size_t size) {
  void* const moved = std::realloc(memory, size);
  if (moved) memory = moved;
  contents.lacks_memory = !moved;
  return moved || refuse(contents, "it does not fit in memory");
}

// Each function tells whether it has succeeded.
struct WeightsBytes {
  Contents& contents;
  const char* data;
  size_t size;
  std::FILE* file;
  size_t file_size;

  SOFIE_UNOPTIMISED bool open(const Origin& origin, const Embedded* embedded) {
    if (origin.kind == Origin::own) return open(*embedded);
    if (origin.kind == Origin::file) return open(origin.path);
    data = static_cast<const char*>(origin.data);
    size = origin.size;
    return data || refuse(contents, "its address is null", "Give from_bytes the content of a .safetensors file");
  }

  SOFIE_UNOPTIMISED bool open(const Embedded& embedded) {
    data = embedded.begin;
    size = embedded.lines ? embedded.size : static_cast<size_t>(embedded.end - embedded.begin);
    if (!embedded.lines) return true;
    if (!resize(contents, contents.file_memory, size + 3)) return false;
    data = static_cast<char*>(contents.file_memory);
    decode_base_85(embedded, static_cast<char*>(contents.file_memory));
    return true;
  }

  SOFIE_UNOPTIMISED bool open(const char* path) {
    file = std::fopen(path, "rbe");
    if (!file) return unreadable();
    if (std::fseek(file, 0, SEEK_END) != 0) return true;  // A pipe has no size.
    file_size = static_cast<size_t>(std::ftell(file));
    std::rewind(file);
    return true;
  }

  // Makes sure of the first `count` bytes, which may move `data`. A header's claim alone takes no memory.
  // Unoptimised, the fread of _FORTIFY_SOURCE would give a false warning.
  [[gnu::cold, gnu::noinline]] bool reach(size_t count, const char* otherwise) {
    while (file && size < count && !std::feof(file)) {
      const size_t likely = size < file_size ? file_size : 2 * size + 16384, room = likely < count ? likely : count;
      if (!resize(contents, contents.file_memory, room)) return false;
      data = static_cast<char*>(contents.file_memory);
      size += std::fread(static_cast<char*>(contents.file_memory) + size, 1, room - size, file);
      if (std::ferror(file)) return unreadable();
    }
    return size >= count || refuse(contents, otherwise);
  }

  SOFIE_UNOPTIMISED bool unreadable() {
    return refuse(contents, std::strerror(errno), "Give Session the path of the model's .safetensors file");
  }
};

}  // namespace
}  // namespace sofie_runtime
