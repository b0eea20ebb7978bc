// Opens a weights file and checks that it is whole and belongs to the model. docs/weights.md has the format.
#pragma once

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
  [[gnu::cold]] WeightsFile(const std::string& path, std::string_view embedded, const char* signature)
      : label_(path.empty() ? "embedded weights" : path) {
    if (path.size() >= 4 && path.compare(path.size() - 4, 4, ".dat") == 0) {
      fail("this is a weight file of ROOT's SOFIE",
           "Use the .safetensors file that sofiegen writes; --initializers takes values from a .dat file");
    }
    if (!path.empty()) read(path);
    try {
      file_.parse(path.empty() ? embedded : std::string_view(bytes_));
    } catch (const Malformed& error) {
      fail(error.cause);
    }
    check(signature);
  }

  WeightsFile(const WeightsFile&) = delete;

  [[gnu::cold, gnu::noinline]] Buffer tensor(std::string_view name, std::initializer_list<size_t> shape) const {
    const auto found = file_.tensors.find(std::string(name));
    if (found == file_.tensors.end()) fail("tensor '" + std::string(name) + "' is missing");
    const Safetensors::Tensor& tensor = found->second;
    size_t count = 1;
    for (size_t extent : shape) count *= extent;
    if (tensor.type != "F32" || tensor.shape != std::vector<size_t>(shape) ||
        tensor.bytes.size() != count * sizeof(float)) {
      fail("tensor '" + found->first + "' has the wrong type or shape");
    }
    Buffer values(count);
    std::memcpy(values, tensor.bytes.data(), tensor.bytes.size());
    return values;
  }

 private:
  [[noreturn, gnu::cold]] void fail(const std::string& cause,
                                    const char* remedy = "Write it again with sofiegen generate") const {
    throw std::runtime_error(label_ + ": " + cause + ". " + remedy + ".");
  }

  void read(const std::string& path) {
    const auto close = [](std::FILE* open) { std::fclose(open); };
    const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
    char block[16384];
    while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
      bytes_.append(block, std::fread(block, 1, sizeof block, file.get()));
    }
    if (!file || std::ferror(file.get())) {
      fail(std::strerror(errno), "Give Session the path of the model's .safetensors file");
    }
  }

  void check(const char* signature) {
    const std::string& format = file_.metadata["sofie.format"];
    if (format.empty()) fail("it was not written by sofiegen");
    if (format != "1") {
      fail("it has format version " + format + ", and this code reads version 1",
           "Generate the code with the release that wrote the file");
    }
    if (file_.metadata["sofie.signature"] != signature) {
      fail("it holds the weights of another architecture", "Generate the code from the same model as the weights");
    }
    Checksum checksum;
    for (const auto& entry : file_.tensors) checksum.add(entry.second.bytes);
    if (file_.metadata["sofie.crc32"] != std::to_string(checksum.value())) fail("it is damaged: its checksum is wrong");
  }

  std::string label_, bytes_;
  Safetensors file_;
};

}  // namespace
}  // namespace sofie_runtime
