// Where the bytes of a weights file come from: the program itself, or a file that is read no further than needed.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

// A weights file inside the program, as backends/session/embedding.py puts it there.
class Embedded {
 public:
  constexpr Embedded(const char* const* lines, size_t size) : lines_(lines), size_(size) {}
  constexpr Embedded(const char* begin, const char* end, const char* checksum)
      : begin_(begin), end_(end), checksum_(checksum) {}

  // The assembler takes whatever file lies beside the source.
  bool may_have_checksum(std::string_view checksum) const { return !checksum_ || checksum == checksum_; }

  std::string_view bytes(std::string& room) const {
    if (!lines_) return {begin_, static_cast<size_t>(end_ - begin_)};
    room.resize(round_up(size_, 4));
    for (size_t place = 0; place < size_; place += 4) {
      std::uint32_t word = 0;
      for (char c : std::string_view(lines_[place / bytes_per_line] + place % bytes_per_line / 4 * 5, 5)) {
        word = word * 85 + static_cast<std::uint32_t>((c == '}' ? '?' : c == '~' ? '\\' : c) - '#');
      }
      std::memcpy(&room[place], &word, sizeof word);
    }
    return {room.data(), size_};
  }

 private:
  static constexpr size_t bytes_per_line = 52'000;

  const char* const* lines_ = nullptr;
  size_t size_ = 0;
  const char *begin_ = nullptr, *end_ = nullptr, *checksum_ = nullptr;
};

struct Unreadable {
  int number;  // as errno
};

class WeightsBytes {
 public:
  WeightsBytes() = default;
  WeightsBytes(const WeightsBytes&) = delete;
  ~WeightsBytes() { close(); }

  void open(const Embedded& embedded) { bytes_ = embedded.bytes(room_); }

  void open(const char* path) {
    file_ = std::fopen(path, "rbe");
    if (!file_) throw Unreadable{errno};
    if (std::fseek(file_, 0, SEEK_END) != 0) return;  // A pipe has no size.
    file_size_ = static_cast<size_t>(std::ftell(file_));
    std::rewind(file_);
  }

  void close() {
    if (file_) std::fclose(std::exchange(file_, nullptr));
  }

  // Fewer if there are no more. What an earlier call gave is no longer valid.
  [[gnu::cold, gnu::noinline]] std::string_view first(size_t count) {
    if (file_) {
      room_.reserve(smaller(count, file_size_));
      char block[16384];
      while (room_.size() < count && !std::feof(file_)) {
        const size_t read = std::fread(block, 1, smaller(sizeof block, count - room_.size()), file_);
        if (std::ferror(file_)) throw Unreadable{errno};
        room_.append(block, read);
      }
      bytes_ = room_;
    }
    return bytes_.substr(0, count);
  }

 private:
  std::FILE* file_ = nullptr;
  size_t file_size_ = 0;
  std::string room_;
  std::string_view bytes_;
};

}  // namespace
}  // namespace sofie_runtime
