// Takes a model's metadata out of its weights file, and checks that it is whole.
#pragma once

#include "sofie/weights/checksum.hxx"
#include "sofie/weights/safetensors.hxx"

namespace sofie_runtime {
namespace {

SOFIE_UNOPTIMISED inline int by_key(const void* first, const void* second) {
  const sofie_property &a = *static_cast<const sofie_property*>(first),
                       &b = *static_cast<const sofie_property*>(second);
  return compare({const_cast<char*>(a.key), a.key_length}, b.key, b.key_length);
}

// Fills in contents.metadata: a table, and after it the texts, each with a zero at its end.
struct MetadataCopier {
  Contents& contents;
  char* to;

  SOFIE_UNOPTIMISED const char* copy(const char* text, size_t size) {
    char* const start = static_cast<char*>(std::memcpy(to, text, size));
    to += size;
    *to++ = 0;
    return start;
  }

  // Gives whether the header has each key of the list. Keys that another program has added are not on it.
  SOFIE_UNOPTIMISED bool add_listed(const Header& header, const Text& list) {
    JsonReader json{contents, list.data, list.data + list.size};
    Text previous{};
    for (json.expect('['); json.before(']');) {
      const Text key = json.string(), value = header.find(key);
      // No key comes twice, or the copies would outgrow their room.
      if (!value.data || (previous.data && compare(previous, key.data, key.size) >= 0)) return false;
      add() = {copy(key.data, key.size), key.size, copy(value.data, value.size), value.size};
      previous = key;
    }
    return !contents.cause;
  }

  // A tensor holds what JSON cannot: keys and values in turn, each after its length.
  SOFIE_UNOPTIMISED bool add_stored(const char* at, const char* end) {
    while (at != end) {
      sofie_property& entry = add();
      if (!take(at, end, entry.key, entry.key_length) || !take(at, end, entry.value, entry.value_length)) return false;
    }
    return true;
  }

  SOFIE_UNOPTIMISED bool take(const char*& at, const char* end, const char*& text, size_t& size) {
    std::uint64_t length;
    if (static_cast<size_t>(end - at) < sizeof length) return false;
    std::memcpy(&length, at, sizeof length);
    at += sizeof length;
    if (length > static_cast<size_t>(end - at)) return false;
    text = copy(at, size = length);
    at += size;
    return true;
  }

  SOFIE_UNOPTIMISED sofie_property& add() { return contents.metadata[contents.metadata_count++]; }
};

SOFIE_UNOPTIMISED inline bool read_metadata(Contents& contents, const Header& header) {
  const Text list = header["sofie.metadata_keys"], crc32 = header["sofie.metadata_crc32"];
  if (!list.data && !crc32.data) return true;  // The file is older than metadata.
  const Text name = header["sofie.metadata_tensor"];
  const StoredTensor* const tensor = name.data ? find_tensor(contents, name.data, name.size) : nullptr;
  const char* const stored = contents.data + (tensor ? tensor->start : 0);
  const size_t stored_size = tensor ? tensor->end - tensor->start : 0;

  size_t text_size = stored_size;
  for (size_t i = 0; i < header.count; ++i) text_size += header.fields[i].key.size + header.fields[i].value.size + 2;
  const size_t most = header.count + stored_size / (2 * sizeof(std::uint64_t)) + 1;
  void* memory = nullptr;
  if (!resize(contents, memory, most * sizeof(sofie_property) + text_size)) return false;
  contents.metadata = static_cast<sofie_property*>(memory);
  char* const texts = reinterpret_cast<char*>(contents.metadata + most);

  MetadataCopier copier{contents, texts};
  const bool is_readable =
      list.data && copier.add_listed(header, list) && copier.add_stored(stored, stored + stored_size);
  if (!is_readable || !is_checksum(crc32, Checksum().of(texts, static_cast<size_t>(copier.to - texts)))) {
    contents.cause = nullptr;  // A fault in the list is not one in the header's syntax.
    return refuse(contents, "its metadata is damaged");
  }
  std::qsort(contents.metadata, contents.metadata_count, sizeof(sofie_property), by_key);
  return true;
}

}  // namespace
}  // namespace sofie_runtime
