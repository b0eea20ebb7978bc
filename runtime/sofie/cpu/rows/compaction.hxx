// Lists the elements that a mask keeps.
#pragma once

#include "sofie/core/basics.hxx"

namespace sofie_runtime {
namespace {

// The caller has counted the true flags.
inline void true_positions(size_t /*flag_count*/, size_t count, const std::uint8_t* flags, std::int64_t* y) {
  for (size_t found = 0, position = 0; found < count; found += flags[position++] != 0) {
    y[found] = static_cast<std::int64_t>(position);
  }
}

}  // namespace
}  // namespace sofie_runtime
