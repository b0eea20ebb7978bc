// The items of a ragged call, each of which has its own sizes.
#pragma once

#include "sofie/core/error.hxx"

namespace sofie_runtime {
namespace {

// Runs each item's call at once. cpu/product/shared_layers.hxx has the other way.
struct OneByOne {
  template <class Call>
  void add(const Call& call) {
    call();
  }
  void finish() {}
};

// From the fields of a Session::ItemSizes.
[[gnu::cold, gnu::noinline]] inline size_t size_of_item(size_t item, size_t count, size_t of_all,
                                                        const std::vector<size_t>* offsets, const char* name) {
  if (!offsets) return of_all;
  const size_t* const at = offsets->data();
  if (offsets->size() - 1 != count || at[0] != 0 || at[item + 1] < at[item]) {
    raise<std::invalid_argument>({"The offsets of the size ", name, " do not fit ", Decimal(count), " items. Give ",
                                  Decimal(count + 1), " that start at 0 and never decrease."});
  }
  return at[item + 1] - at[item];
}

}  // namespace
}  // namespace sofie_runtime
