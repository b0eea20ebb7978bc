// zlib's CRC-32, in plain C++ and at nearly the speed of memory.
#pragma once

#include "sofie/weights/contents.hxx"

namespace sofie_runtime {
namespace {

class Checksum {
 public:
  [[gnu::noinline]] Checksum() {
    for (std::uint32_t entry = 0; entry < 256; ++entry) {
      std::uint32_t crc = entry;
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (0xedb88320 & (0 - (crc & 1)));
      table_[entry] = crc;
    }
  }

  // Goes on from the checksum of the bytes before these.
  //
  // The CRC's polynomial divides X^300 + X^155 + X^117 + X^89 + 1, also where X stands for a shift by a whole word.
  // So the checksum stays the same if a word is taken out, and added to those 145, 183, 211 and 300 places later.
  // That leaves only the last 300 words for the table. Sam Russell's Chorba works in this way.
  [[gnu::noinline, gnu::hot]] std::uint32_t of(const char* bytes, size_t size, std::uint32_t before = 0) const {
    constexpr size_t span = 300, block = 512;
    using Word = std::uint64_t;
    const size_t words = size / sizeof(Word);
    if (words <= span) return ~by_table(~before, bytes, size);

    Word window[span + block] = {~before};  // The last `span` that were taken out, then the next ones.
    const auto carried = [&](size_t i) {
      Word word;
      std::memcpy(&word, bytes + i * sizeof word, sizeof word);
      return word ^ window[i] ^ window[i + 89] ^ window[i + 117] ^ window[i + 155];
    };
    for (size_t left = words - span; left > 0;) {
      const size_t count = left < block ? left : block;
      for (size_t i = 0; i < count; ++i) window[span + i] = carried(i);
      std::memmove(window, window + count, span * sizeof(Word));
      left -= count, bytes += count * sizeof(Word);
    }
    std::memset(window + span, 0, span * sizeof(Word));
    for (size_t i = 0; i < span; ++i) window[i] = carried(i);
    const std::uint32_t crc = by_table(0, reinterpret_cast<const char*>(window), span * sizeof(Word));
    return ~by_table(crc, bytes + span * sizeof(Word), size % sizeof(Word));
  }

 private:
  [[gnu::noinline]] std::uint32_t by_table(std::uint32_t crc, const char* bytes, size_t size) const {
    while (size-- > 0) crc = (crc >> 8) ^ table_[(crc ^ static_cast<unsigned char>(*bytes++)) & 0xff];
    return crc;
  }

  std::uint32_t table_[256];
};

// A file gives a checksum as a decimal number.
SOFIE_UNOPTIMISED inline bool is_checksum(const Text& text, std::uint32_t crc32) {
  char digits[16];
  std::snprintf(digits, sizeof digits, "%u", crc32);
  return equals(text, digits);
}

}  // namespace
}  // namespace sofie_runtime
