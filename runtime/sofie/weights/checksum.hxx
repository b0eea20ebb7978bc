// zlib's CRC-32, eight bytes at a step.
#pragma once

#include "sofie/weights/contents.hxx"

namespace sofie_runtime {
namespace {

class Checksum {
 public:
  [[gnu::noinline]] Checksum() {
    for (std::uint32_t entry = 0; entry < 8 * 256; ++entry) {
      std::uint32_t crc = entry < 256 ? entry : tables_[entry - 256];
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
      tables_[entry] = crc;
    }
  }

  [[gnu::noinline]] void add(const char* bytes, size_t size) {
    std::uint32_t crc = state_;
    for (std::uint64_t word = 0; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
      std::memcpy(&word, bytes, sizeof word);
      word ^= crc;
      crc = 0;
      SOFIE_UNROLL
      for (size_t i = 0; i < 8; ++i) crc ^= tables_[(7 - i) * 256 + ((word >> 8 * i) & 0xff)];
    }
    while (size-- > 0) crc = (crc >> 8) ^ tables_[(crc ^ static_cast<unsigned char>(*bytes++)) & 0xff];
    state_ = crc;
  }

  std::uint32_t value() const { return ~state_; }

 private:
  std::uint32_t tables_[8 * 256];
  std::uint32_t state_ = 0xffffffff;
};

}  // namespace
}  // namespace sofie_runtime
