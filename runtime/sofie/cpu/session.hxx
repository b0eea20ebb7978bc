// What every generated Session does on the CPU: load its weights, and share them.
#pragma once

#include "sofie/core/checks.hxx"
#include "sofie/simd/dispatch.hxx"
#include "sofie/weights/file.hxx"
#include "sofie/weights/shared.hxx"

namespace sofie_runtime {
namespace {

// Loaded is derived from Weights.
template <class Loaded, class Weights>
[[gnu::cold, gnu::noinline]] std::shared_ptr<const void> load_weights(void (*fill_in)(const WeightsFile&, Level,
                                                                                      Weights&),
                                                                      const Origin& origin, const Expected& expected) {
  const Level level = choose_level();
  const auto load = [&] {
    Loaded* const weights = new Loaded();
    std::shared_ptr<const void> owner(weights);
    weights->level = level;
    fill_in(WeightsFile(origin, expected, weights->metadata), level, *weights);
    return owner;
  };
  const auto fits = [&](const std::shared_ptr<const void>& each) {
    return static_cast<const Loaded*>(each.get())->level == level;
  };
  return origin.kind == Origin::own ? shared_weights(&expected, fits, load) : load();
}

}  // namespace
}  // namespace sofie_runtime
