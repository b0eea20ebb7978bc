// Opens a weights file and checks that it is whole and belongs to the model. docs/guide/weights.md has the format.
#pragma once

#include "sofie/core/error.hxx"
#include "sofie/core/memory.hxx"
#include "sofie/weights/bytes.hxx"
#include "sofie/weights/safetensors.hxx"

namespace sofie_runtime {
namespace {

// zlib's CRC-32, eight bytes at a step.
class Checksum {
 public:
  Checksum() {
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t crc = byte;
      for (auto& table : tables_) {
        for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
        table[byte] = crc;
      }
    }
  }

  void add(std::string_view bytes) {
    for (std::uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
      std::memcpy(&word, bytes.data(), sizeof word);
      word ^= state_;
      state_ = 0;
      SOFIE_UNROLL
      for (int i = 0; i < 8; ++i) state_ ^= tables_[7 - i][(word >> 8 * i) & 0xff];
    }
    for (char byte : bytes) state_ = (state_ >> 8) ^ tables_[0][(state_ ^ static_cast<unsigned char>(byte)) & 0xff];
  }

  std::uint32_t value() const { return ~state_; }

 private:
  std::uint32_t tables_[8][256];
  std::uint32_t state_ = 0xffffffff;
};

// The metadata that tells whose weights a file holds.
template <class Text>
struct Identity {
  Text signature, interface, sizes, sorted_sizes, weights;
};

// What generated code knows of its weights.
struct Expected {
  Identity<std::string_view> identity;
  std::string_view signature_in_format_1;
  const Embedded* embedded;
};

class WeightsFile {
 public:
  // An empty path stands for the embedded bytes. The header is checked before anything else is read.
  [[gnu::cold]] WeightsFile(const std::string& path, const Expected& expected)
      : label_(path.empty() ? std::string_view("embedded weights") : path) {
    if (label_.size() >= 4 && label_.substr(label_.size() - 4) == ".dat") {
      fail("this is a weight file of ROOT's SOFIE",
           "Give the .safetensors file that sofiegen writes; a .dat file is an input of its --initializers option");
    }
    try {
      path.empty() && expected.embedded ? source_.open(*expected.embedded) : source_.open(path.c_str());
      const size_t length = header_length(source_.first(header_start + 1));
      Metadata found;
      read_header(whole(header_start, length), tensors_,
                  [&](std::string_view key, const std::string& value) { found.set(key, value); });
      check_identity(found, expected);
      if (path.empty() && !expected.embedded->may_have_checksum(found.crc32)) {
        fail("the source was compiled beside another training's .weights file", "Generate and compile it again");
      }

      size_t size = 0;
      for (const auto& entry : tensors_) size = larger(size, entry.second.end);
      data_ = whole(header_start + length, size);
      source_.close();
      Checksum checksum;
      for (const auto& entry : tensors_) checksum.add(bytes_of(entry.second));
      if (found.crc32 != std::string_view(Decimal(checksum.value()))) fail("it is damaged: its checksum is wrong");
      if (found.format != "1") rename(found.weights, expected.identity.weights);
    } catch (const Malformed& error) {
      fail(error.cause);
    } catch (const Unreadable& error) {
      fail(std::strerror(error.number), "Give Session the path of the model's .safetensors file");
    }
  }

  WeightsFile(const WeightsFile&) = delete;

  bool has(const std::string& name) const { return tensors_.count(name) != 0; }

  // A tensor of exactly this shape.
  template <class T>
  void read(T* to, std::string_view name, std::initializer_list<size_t> shape) const {
    read_bytes(to, name, shape, type_name<T>(), sizeof(T));
  }

  // Gives the number of elements.
  [[gnu::cold, gnu::noinline]] size_t read_bytes(void* to, std::string_view name, std::initializer_list<size_t> shape,
                                                 const char* type, size_t element_size) const {
    const StoredTensor& tensor = find(name);
    const std::string_view bytes = bytes_of(tensor);
    size_t count = 1;
    for (size_t extent : shape) count *= extent;
    const bool has_shape = tensor.shape == std::vector<size_t>(shape) && bytes.size() == count * element_size;
    if (tensor.type != type || !has_shape) wrong_form(name);
    std::memcpy(to, bytes.data(), bytes.size());
    return count;
  }

  // The elements of a tensor of whatever shape.
  template <class T>
  [[gnu::cold, gnu::noinline]] Array<T> any_tensor(std::string_view name) const {
    const StoredTensor& tensor = find(name);
    const std::string_view bytes = bytes_of(tensor);
    if (tensor.type != type_name<T>() || bytes.size() % sizeof(T) != 0) wrong_form(name);
    Array<T> values(bytes.size() / sizeof(T));
    std::memcpy(values, bytes.data(), bytes.size());
    return values;
  }

  // For a tensor whose values decided a shape when the code was generated.
  [[gnu::cold]] void require_unchanged(std::string_view name, std::uint32_t crc32) const {
    Checksum checksum;
    checksum.add(bytes_of(find(name)));
    if (checksum.value() != crc32) {
      raise<std::runtime_error>({label_, ": tensor '", name, "' decides a shape, and has changed. Generate again."});
    }
  }

  [[noreturn, gnu::noinline]] void fail(const char* cause, const char* remedy = rewrite) const {
    raise<std::runtime_error>({label_, ": ", cause, ". ", remedy, "."});
  }

 private:
  static constexpr const char* rewrite = "Write it again with sofiegen generate";

  struct Metadata : Identity<std::string> {
    std::string format, crc32;

    [[gnu::cold, gnu::noinline]] void set(std::string_view key, const std::string& value) {
      const std::pair<const char*, std::string*> fields[] = {
          {"sofie.format", &format}, {"sofie.signature", &signature},       {"sofie.interface", &interface},
          {"sofie.sizes", &sizes},   {"sofie.sorted_sizes", &sorted_sizes}, {"sofie.weights", &weights},
          {"sofie.crc32", &crc32}};
      for (const auto& field : fields) {
        if (key == field.first) *field.second = value;
      }
    }
  };

  void check_identity(const Metadata& found, const Expected& expected) const {
    constexpr const char* same_model = "Generate the code from the same model as the weights";
    const auto& own = expected.identity;
    const bool is_first = found.format == "1";
    if (found.format.empty()) fail("it was not written by sofiegen");
    if (!is_first && found.format != "2") {
      fail("its format version is not one that this code reads", "Generate with a newer sofiegen");
    }
    if (found.signature != (is_first ? expected.signature_in_format_1 : own.signature)) {
      fail("it holds the weights of another architecture", same_model);
    }
    if (is_first) return;
    if (found.interface != own.interface) {
      fail("it was trained with other inputs, features, categories, outputs or classes, or with them in another order",
           same_model);
    }
    if (found.sorted_sizes == own.sorted_sizes && found.sizes != own.sizes) {
      fail("it was trained with the axes of an input in another order", same_model);
    }
  }

  // Exporters number the weights anew each time. Both lists name them in the order of their use.
  [[gnu::cold]] void rename(std::string_view stored_names, std::string_view own_names) {
    if (stored_names == own_names) return;
    // Two weights may have exchanged their names, so all are taken out before any is put back.
    std::map<std::string, StoredTensor> taken;
    JsonReader stored(stored_names), own(own_names);
    std::string name;
    stored.array([&] {
      stored.string(name);
      auto node = tensors_.extract(name);
      if (!node) throw Malformed{"its list of weights is damaged"};
      own.expect(taken.empty() ? '[' : ',');
      own.string(node.key());
      taken.insert(std::move(node));
    });
    own.expect(']');
    taken.merge(tensors_);
    tensors_.swap(taken);
  }

  [[gnu::noinline]] std::string_view whole(size_t start, size_t size) {
    const std::string_view bytes = source_.first(start + size);
    if (bytes.size() < start + size) throw Malformed{"it is cut short"};
    return bytes.substr(start);
  }

  std::string_view bytes_of(const StoredTensor& tensor) const {
    return {data_.data() + tensor.start, tensor.end - tensor.start};
  }

  template <class T>
  static constexpr const char* type_name() {
    constexpr const char* names[3][4] = {
        {"U8", "U16", "U32", "U64"}, {"I8", "I16", "I32", "I64"}, {"", "", "F32", "F64"}};
    return names[std::is_signed_v<T> + std::is_floating_point_v<T>][__builtin_ctz(sizeof(T))];
  }

  [[gnu::noinline]] const StoredTensor& find(std::string_view name) const {
    const auto found = tensors_.find(std::string(name));
    if (found == tensors_.end()) raise<std::runtime_error>({label_, ": it has no tensor '", name, "'. ", rewrite, "."});
    return found->second;
  }

  [[noreturn]] void wrong_form(std::string_view name) const {
    raise<std::runtime_error>({label_, ": tensor '", name, "' has the wrong type or shape. ", rewrite, "."});
  }

  std::string_view label_, data_;
  WeightsBytes source_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace
}  // namespace sofie_runtime
