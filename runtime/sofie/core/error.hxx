// Throws with a message in parts. Joining strings at each call would add much to every model's compile time.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

[[gnu::cold, gnu::noinline]] inline std::string joined(std::initializer_list<std::string_view> parts) {
  std::string text;
  for (std::string_view part : parts) text.append(part.data(), part.size());
  return text;
}

template <class Error>
[[noreturn, gnu::cold, gnu::noinline]] void raise(std::initializer_list<std::string_view> parts) {
  throw Error(joined(parts));
}

// A number as a part of a message.
class Decimal {
 public:
  // A size that has wrapped round is shown as the negative number that it stands for.
  template <class Integer>
  explicit Decimal(Integer value) {
    std::snprintf(digits_, sizeof digits_, "%lld", static_cast<long long>(value));
  }
  operator std::string_view() const { return digits_; }

 private:
  char digits_[24];
};

}  // namespace
}  // namespace sofie_runtime
