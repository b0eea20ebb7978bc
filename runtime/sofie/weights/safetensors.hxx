// Reads the safetensors container: a 64-bit length, a JSON header of that length, then the tensors' bytes.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

// Thrown with a bare cause; WeightsFile adds the file and the remedy.
struct Malformed {
  const char* cause;
};

// As much of JSON as a safetensors header may hold: objects, strings, and arrays of strings or whole numbers.
class JsonReader {
 public:
  explicit JsonReader(std::string_view text) : rest_(text) {}

  // Calls member(key), which must read the value.
  template <class Member>
  void object(const Member& member) {
    expect('{');
    if (take('}')) return;
    std::string key;
    do {
      string(key);
      expect(':');
      member(key);
    } while (take(','));
    expect('}');
  }

  // Calls element(), which must read one.
  template <class Element>
  void array(const Element& element) {
    expect('[');
    if (take(']')) return;
    do {
      element();
    } while (take(','));
    expect(']');
  }

  void numbers(std::vector<size_t>& values) {
    array([&] { values.push_back(number()); });
  }

  [[gnu::noinline]] void string(std::string& text) {
    text.clear();
    expect('"');
    for (char c = next(); c != '"'; c = next()) text += c == '\\' ? escaped() : c;
  }

  [[gnu::noinline]] void expect(char c) {
    if (!take(c)) fail();
  }

  void end() {
    skip_space();
    if (!rest_.empty()) fail();
  }

 private:
  [[noreturn]] static void fail() { throw Malformed{"its header is not that of a safetensors file"}; }

  char next() {
    if (rest_.empty()) fail();
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return c;
  }

  void skip_space() { rest_.remove_prefix(smaller(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  [[gnu::noinline]] bool take(char c) {
    skip_space();
    return !rest_.empty() && rest_.front() == c && next() == c;
  }

  static size_t position_in(std::string_view choices, char c) {
    const size_t position = choices.find(c);
    if (position == choices.npos) fail();
    return position;
  }

  size_t number() {
    skip_space();
    const size_t digits = rest_.find_first_not_of("0123456789");
    if (digits == 0 || digits > 18) fail();
    size_t value = 0;
    for (size_t i = 0; i < digits; ++i) value = value * 10 + static_cast<size_t>(next() - '0');
    return value;
  }

  // Writers of safetensors keep UTF-8 as it is, and use \u only for control characters.
  char escaped() {
    const char c = next();
    if (c != 'u') return "\"\\/\b\f\n\r\t"[position_in("\"\\/bfnrt", c)];
    size_t code = 0;
    for (int i = 0; i < 4; ++i) code = code * 16 + position_in("0123456789abcdef", static_cast<char>(next() | 0x20));
    if (code > 0x7f) fail();
    return static_cast<char>(code);
  }

  std::string_view rest_;
};

struct StoredTensor {
  std::string type;
  std::vector<size_t> shape;
  size_t start = 0, end = 0;  // among the bytes after the header
};

[[gnu::cold]] inline StoredTensor read_tensor(JsonReader& json) {
  StoredTensor tensor;
  std::vector<size_t> range;
  json.object([&](const std::string& key) {
    if (key == "dtype") {
      json.string(tensor.type);
    } else if (key == "shape" || key == "data_offsets") {
      json.numbers(key == "shape" ? tensor.shape : range);
    } else {
      throw Malformed{"a tensor in its header has an unknown field"};
    }
  });
  if (range.size() != 2 || range[0] > range[1]) throw Malformed{"a tensor in its header has no valid position"};
  tensor.start = range[0];
  tensor.end = range[1];
  return tensor;
}

constexpr size_t header_start = sizeof(std::uint64_t);

// From the start of a file, with the header's first byte.
inline size_t header_length(std::string_view start) {
  constexpr std::uint64_t longest = 100'000'000;  // The format's own limit.
  std::uint64_t length = 0;
  if (start.size() > header_start && start[header_start] == '{') std::memcpy(&length, start.data(), sizeof length);
  if (length == 0 || length > longest) throw Malformed{"it is not a safetensors file"};
  return length;
}

// Fills in tensors, and calls metadata(key, value) for each entry.
template <class Metadata>
void read_header(std::string_view header, std::map<std::string, StoredTensor>& tensors, const Metadata& metadata) {
  JsonReader json(header);
  json.object([&](const std::string& name) {
    if (name == "__metadata__") {
      json.object([&](const std::string& key) {
        std::string value;
        json.string(value);
        metadata(key, value);
      });
    } else if (!tensors.emplace(name, read_tensor(json)).second) {  // Not [], whose unique symbol would pin a plug-in.
      throw Malformed{"two tensors in its header have one name"};
    }
  });
  json.end();
}

}  // namespace
}  // namespace sofie_runtime
