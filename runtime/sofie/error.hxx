// Throws with a message in parts. Joining strings at each call would add much to every model's compile time.
#pragma once

#include "platform.hxx"

namespace sofie_runtime {
namespace {

template <class Error>
[[noreturn, gnu::cold, gnu::noinline]] void raise(std::initializer_list<std::string_view> parts) {
  std::string message;
  for (std::string_view part : parts) message += part;
  throw Error(message);
}

// A number as a part of a message.
class Decimal {
 public:
  explicit Decimal(std::size_t value) { std::snprintf(digits_, sizeof digits_, "%zu", value); }
  operator std::string_view() const { return digits_; }

 private:
  char digits_[24];
};

}  // namespace
}  // namespace sofie_runtime
