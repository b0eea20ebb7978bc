// Opens a weights file and checks that it is whole and belongs to the model. docs/weights.md has the format.
#pragma once

#include "error.hxx"
#include "memory.hxx"
#include "safetensors.hxx"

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

class WeightsFile {
 public:
  // An empty path stands for the embedded bytes.
  [[gnu::cold]] WeightsFile(const std::string& path, std::string_view embedded, std::string_view signature)
      : label_(path.empty() ? std::string_view("embedded weights") : path) {
    if (label_.size() >= 4 && label_.substr(label_.size() - 4) == ".dat") {
      fail("this is a weight file of ROOT's SOFIE",
           "Give the .safetensors file that sofiegen writes; a .dat file is an input of its --initializers option");
    }
    if (!path.empty()) read_file(path.c_str());

    std::string format, stored_signature, stored_checksum;
    try {
      read_safetensors(path.empty() ? embedded : std::string_view(bytes_), tensors_,
                       [&](std::string_view key, const std::string& value) {
                         if (key == "sofie.format") format = value;
                         if (key == "sofie.signature") stored_signature = value;
                         if (key == "sofie.crc32") stored_checksum = value;
                       });
    } catch (const Malformed& error) {
      fail(error.cause);
    }

    if (format.empty()) fail("it was not written by sofiegen");
    if (format != "1") fail("its format version is not one that this code reads", "Generate with a newer sofiegen");
    if (stored_signature != signature) {
      fail("it holds the weights of another architecture", "Generate the code from the same model as the weights");
    }
    Checksum checksum;
    for (const auto& entry : tensors_) checksum.add(entry.second.bytes);
    if (stored_checksum != std::string_view(Decimal(checksum.value()))) fail("it is damaged: its checksum is wrong");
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
    size_t count = 1;
    for (size_t extent : shape) count *= extent;
    const bool has_shape = tensor.shape == std::vector<size_t>(shape) && tensor.bytes.size() == count * element_size;
    if (tensor.type != type || !has_shape) wrong_form(name);
    std::memcpy(to, tensor.bytes.data(), tensor.bytes.size());
    return count;
  }

  // The elements of a tensor of whatever shape.
  template <class T>
  [[gnu::cold, gnu::noinline]] Array<T> any_tensor(std::string_view name) const {
    const StoredTensor& tensor = find(name);
    if (tensor.type != type_name<T>() || tensor.bytes.size() % sizeof(T) != 0) wrong_form(name);
    Array<T> values(tensor.bytes.size() / sizeof(T));
    std::memcpy(values, tensor.bytes.data(), tensor.bytes.size());
    return values;
  }

  // For a tensor whose values decided a shape when the code was generated.
  [[gnu::cold]] void require_unchanged(std::string_view name, std::uint32_t crc32) const {
    Checksum checksum;
    checksum.add(find(name).bytes);
    if (checksum.value() != crc32) {
      raise<std::runtime_error>({label_, ": tensor '", name, "' decides a shape, and has changed. Generate again."});
    }
  }

  [[noreturn, gnu::noinline]] void fail(const char* cause, const char* remedy = rewrite) const {
    raise<std::runtime_error>({label_, ": ", cause, ". ", remedy, "."});
  }

 private:
  static constexpr const char* rewrite = "Write it again with sofiegen generate";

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

  void read_file(const char* path) {
    struct Open {
      std::FILE* file;
      ~Open() {
        if (file) std::fclose(file);
      }
    } open{std::fopen(path, "rb")};
    char block[16384];
    while (open.file && !std::feof(open.file) && !std::ferror(open.file)) {
      bytes_.append(block, std::fread(block, 1, sizeof block, open.file));
    }
    if (!open.file || std::ferror(open.file)) {
      fail(std::strerror(errno), "Give Session the path of the model's .safetensors file");
    }
  }

  std::string_view label_;
  std::string bytes_;
  std::map<std::string, StoredTensor> tensors_;
};

}  // namespace
}  // namespace sofie_runtime
