// zlib's CRC-32.
#pragma once

#include "sofie/weights/contents.hxx"

namespace sofie_runtime {
namespace {

// Eight bytes at a step.
class Checksum {
 public:
  [[gnu::noinline]] Checksum() {
    for (std::uint32_t entry = 0; entry < 256; ++entry) {
      std::uint32_t crc = entry;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0xedb88320 : 0);
      tables_[entry] = crc;
    }
    for (size_t entry = 0; entry < 7 * 256; ++entry) {
      tables_[entry + 256] = (tables_[entry] >> 8) ^ tables_[tables_[entry] & 0xff];
    }
  }

  // Goes on from the checksum of the bytes before these.
  [[gnu::noinline]] std::uint32_t of(const char* bytes, size_t size, std::uint32_t before = 0) const {
    std::uint32_t crc = ~before;
    for (std::uint64_t word = 0; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
      std::memcpy(&word, bytes, sizeof word);
      word ^= crc;
      crc = 0;
      SOFIE_UNROLL
      for (size_t i = 8; i-- > 0;) crc ^= tables_[(7 - i) * 256 + ((word >> 8 * i) & 0xff)];
    }
    while (size-- > 0) crc = (crc >> 8) ^ tables_[(crc ^ static_cast<unsigned char>(*bytes++)) & 0xff];
    return ~crc;
  }

 private:
  std::uint32_t tables_[8 * 256];
};

// A file gives a checksum as a decimal number.
SOFIE_UNOPTIMISED inline bool is_checksum(const Text& text, std::uint32_t crc32) {
  char digits[16];
  std::snprintf(digits, sizeof digits, "%u", crc32);
  return equals(text, digits);
}

}  // namespace
}  // namespace sofie_runtime
