// Reads the safetensors container: a 64-bit length, a JSON header of that length, then the tensors' bytes.
#pragma once

#include "sofie/weights/bytes.hxx"

namespace sofie_runtime {
namespace {

// As much of JSON as a safetensors header may hold: objects, strings, and arrays of strings or whole numbers.
// Strings are decoded where they lie. After a fault it finds nothing more, so a caller need check only at the end.
struct JsonReader {
  Contents& contents;
  char *at, *end;
  bool is_first = false;

  SOFIE_UNOPTIMISED void fail() {
    refuse(contents, "its header is not that of a safetensors file");
    at = end;
  }

  SOFIE_UNOPTIMISED bool has_more() {
    while (at != end && (*at == ' ' || *at == '\t' || *at == '\r' || *at == '\n')) ++at;
    return at != end;
  }

  SOFIE_UNOPTIMISED void expect(char c) {
    if (!has_more() || *at++ != c) fail();
    is_first = c == '{' || c == '[';
  }

  // Whether an object or an array goes on.
  SOFIE_UNOPTIMISED bool before(char closing) {
    const bool closes = !has_more() || *at == closing;
    if (closes || !is_first) expect(closes ? closing : ',');
    is_first = false;
    return !closes && !contents.cause;
  }

  // Optimised, as metadata may be megabytes long.
  [[gnu::noinline]] Text string() {
    expect('"');
    char *const start = at, *const last = end, *from = at, *to = at;
    while (from != last && *from != '"') {
      char c = *from++;
      if (c == '\\' && from != last && *from == '"') {
        c = *from++;
      } else if (c == '\\') {
        at = from, c = escaped(), from = at;
      }
      *to++ = c;
    }
    at = from;
    expect('"');
    return {start, static_cast<size_t>(to - start)};
  }

  SOFIE_UNOPTIMISED Text key() {
    const Text text = string();
    expect(':');
    return text;
  }

  SOFIE_UNOPTIMISED Numbers numbers(size_t*& room) {
    Numbers values{room, 0};
    for (expect('['); before(']'); ++values.size, ++room) {
      has_more();
      const char* const start = at;
      for (*room = 0; at != end && *at >= '0' && *at <= '9'; ++at) *room = *room * 10 + static_cast<size_t>(*at - '0');
      if (at == start || at - start > 18) fail();
    }
    return values;
  }

  // Takes a character, and gives its place among these.
  SOFIE_UNOPTIMISED size_t one_of(const char* choices) {
    const char* const found = at != end && *at ? std::strchr(choices, *at++) : nullptr;
    if (!found) fail();
    return found ? static_cast<size_t>(found - choices) : 0;
  }

  // Writers of safetensors keep UTF-8 as it is, and use \u only for control characters.
  SOFIE_UNOPTIMISED char escaped() {
    const size_t kind = one_of("\"\\/bfnrtu");
    if (kind < 8) return "\"\\/\b\f\n\r\t"[kind];
    size_t code = 0;
    for (int i = 0; i < 4; ++i) {
      const size_t digit = one_of("0123456789abcdefABCDEF");
      code = code * 16 + (digit < 16 ? digit : digit - 6);
    }
    if (code > 0x7f) fail();
    return static_cast<char>(code);
  }
};

struct Field {
  Text key, value;
};

SOFIE_UNOPTIMISED inline int by_field_key(const void* first, const void* second) {
  const Text &a = static_cast<const Field*>(first)->key, &b = static_cast<const Field*>(second)->key;
  return compare(a, b.data, b.size);
}

// What a header holds under "__metadata__".
struct Header {
  Field* fields;  // in the order of their keys
  size_t count;

  // Its data is null if there is no such key.
  SOFIE_UNOPTIMISED Text find(const Text& key) const {
    const Field wanted{key, {}};
    for (size_t low = 0, high = count; low < high;) {
      const size_t middle = (low + high) / 2;
      const int order = by_field_key(fields + middle, &wanted);
      if (order == 0) return fields[middle].value;
      order < 0 ? low = middle + 1 : high = middle;
    }
    return {};
  }
  SOFIE_UNOPTIMISED Text operator[](const char* key) const { return find({const_cast<char*>(key), std::strlen(key)}); }
};

SOFIE_UNOPTIMISED inline void read_fields(JsonReader& json, Header& header) {
  for (json.expect('{'); json.before('}');) header.fields[header.count++] = {json.key(), json.string()};
}

SOFIE_UNOPTIMISED inline void read_tensor(JsonReader& json, const Text& name, size_t*& room) {
  Contents& contents = json.contents;
  Text type{};
  Numbers shape{}, range{};
  for (json.expect('{'); json.before('}');) {
    const Text key = json.key();
    if (equals(key, "dtype")) {
      type = json.string();
    } else if (equals(key, "shape")) {
      shape = json.numbers(room);
    } else if (equals(key, "data_offsets")) {
      range = json.numbers(room);
    } else {
      refuse(contents, "a tensor in its header has an unknown field");
    }
  }
  if (range.size == 2 && range.data[0] <= range.data[1]) {
    contents.tensors[contents.count++] = {name, type, shape, range.data[0], range.data[1], {}};
  } else {
    refuse(contents, "a tensor in its header has no valid position");
  }
}

// Of two with one name, the one that the model knows by it comes first.
SOFIE_UNOPTIMISED inline int by_name(const void* first, const void* second) {
  const StoredTensor &a = *static_cast<const StoredTensor*>(first), &b = *static_cast<const StoredTensor*>(second);
  const int order = compare(a.name, b.name.data, b.name.size);
  return order ? order : !a.own_name.data - !b.own_name.data;
}

constexpr size_t header_start = sizeof(std::uint64_t);

// Lists the tensors. Gives the place of their bytes, or 0 if the file is refused.
SOFIE_UNOPTIMISED inline size_t read_header(WeightsBytes& bytes, Header& header) {
  constexpr const char* foreign = "it is not a safetensors file";
  constexpr std::uint64_t longest = 100'000'000;  // The format's own limit.
  Contents& contents = bytes.contents;
  std::uint64_t length = 0;
  if (!bytes.reach(header_start + 1, foreign)) return 0;
  std::memcpy(&length, bytes.data, sizeof length);
  if (bytes.data[header_start] != '{' || length == 0 || length > longest) return refuse(contents, foreign);
  if (!bytes.reach(header_start + length, "it is cut short")) return 0;

  // Room for all that so much text can describe, then for the text.
  const size_t most_tensors = length / sizeof R"("data_offsets":[0,0)" + 1, most_numbers = length / 2 + 1;
  const size_t most_fields = length / (sizeof R"("":"",)" - 1) + 1;
  const size_t size =
      most_tensors * sizeof(StoredTensor) + most_fields * sizeof(Field) + most_numbers * sizeof(size_t) + length;
  if (!resize(contents, contents.header_memory, size)) return 0;
  contents.tensors = static_cast<StoredTensor*>(contents.header_memory);
  header.fields = reinterpret_cast<Field*>(contents.tensors + most_tensors);
  size_t* room = reinterpret_cast<size_t*>(header.fields + most_fields);
  char* const text = static_cast<char*>(std::memcpy(room + most_numbers, bytes.data + header_start, length));

  JsonReader json{contents, text, text + length};
  for (json.expect('{'); json.before('}');) {
    const Text name = json.key();
    equals(name, "__metadata__") ? read_fields(json, header) : read_tensor(json, name, room);
  }
  if (json.has_more()) json.fail();
  std::qsort(header.fields, header.count, sizeof(Field), by_field_key);
  std::qsort(contents.tensors, contents.count, sizeof(StoredTensor), by_name);
  for (size_t i = 1; i < contents.count; ++i) {
    if (by_name(contents.tensors + i - 1, contents.tensors + i) == 0) {
      refuse(contents, "two tensors in its header have one name");
    }
  }
  return contents.cause ? 0 : header_start + length;
}

}  // namespace
}  // namespace sofie_runtime
