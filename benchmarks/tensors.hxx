// The inputs of a race, as inputs.py writes them.
#pragma once

#include <cstdint>
#include <fstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace race {

struct Tensor {
  std::vector<std::int64_t> shape;
  std::vector<float> values;
};

using Tensors = std::vector<Tensor>;

inline Tensors read_tensors(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto read_vector = [&](auto& vector) {
    std::int64_t count = 0;
    file.read(reinterpret_cast<char*>(&count), sizeof count);
    vector.resize(count);
    file.read(reinterpret_cast<char*>(vector.data()), count * sizeof vector[0]);
    if (!file) throw std::runtime_error("cannot read the tensors in " + path);
  };
  Tensors tensors;
  do {
    read_vector(tensors.emplace_back().shape);
    read_vector(tensors.back().values);
  } while (file.peek() != std::ifstream::traits_type::eof());
  return tensors;
}

}  // namespace race
