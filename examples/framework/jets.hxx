// The experiment's own data. Here it is made up.
#pragma once

#include <cstddef>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Jet {
  float pt, mass, tracks, displacement;
};

using Feature = float Jet::*;

inline Feature feature_called(const std::string& name) {
  static const std::map<std::string, Feature> features = {
      {"pt", &Jet::pt}, {"mass", &Jet::mass}, {"tracks", &Jet::tracks}, {"displacement", &Jet::displacement}};
  const auto found = features.find(name);
  if (found == features.end()) throw std::runtime_error("A model asks for '" + name + "', which no jet has.");
  return found->second;
}

// From none to five.
inline std::vector<Jet> read_jets(std::size_t event) {
  std::vector<Jet> jets;
  for (std::size_t jet = 0; jet < event % 6; ++jet) {
    const auto below = [&](std::size_t limit) { return static_cast<float>((event + 17 * jet) % limit); };
    jets.push_back({20 + below(131), 4 + below(13), 2 + below(11), below(29) / 4});
  }
  return jets;
}
