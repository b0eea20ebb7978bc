#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <vector>

namespace sofie_harness {

// Reads the embedded data, in the order in which the generator wrote it.
class Data {
 public:
  void append(std::string_view piece) { bytes_ += piece; }

  std::size_t count() { return static_cast<std::size_t>(next<std::uint64_t>()); }
  double number() { return next<double>(); }

  template <class Container>
  Container array() {
    Container values;
    values.resize(count());
    copy(values.data(), values.size() * sizeof values[0]);
    return values;
  }

 private:
  template <class T>
  T next() {
    T value;
    copy(&value, sizeof value);
    return value;
  }

  void copy(void* target, std::size_t size) {
    if (size > 0) position_ += bytes_.copy(static_cast<char*>(target), size, position_);
  }

  std::string bytes_;
  std::size_t position_ = 0;
};

// Calls `action(position, vector)` for each vector of a tuple, in order.
template <class Tuple, class Action>
void for_each_tensor(Tuple& tensors, Action action) {
  std::apply(
      [&](auto&... tensor) {
        [[maybe_unused]] std::size_t position = 0;
        (action(position++, tensor), ...);
      },
      tensors);
}

template <class Tuple>
Tuple read_tensors(Data& data) {
  Tuple tensors;
  for_each_tensor(tensors, [&](std::size_t, auto& tensor) { tensor = data.array<std::decay_t<decltype(tensor)>>(); });
  return tensors;
}

template <class Model>
typename Model::Sizes read_sizes(Data& data) {
  typename Model::Sizes sizes{};
  for (std::size_t& size : sizes) size = data.count();
  return sizes;
}

// Filled with an unlikely value, so that an element that the model does not write shows.
template <class Model>
typename Model::Outputs make_outputs(const typename Model::Sizes& sizes) {
  const auto counts = std::apply(Model::Session::output_sizes, sizes);
  typename Model::Outputs outputs;
  for_each_tensor(outputs, [&](std::size_t position, auto& output) { output.assign(counts[position], 113); });
  return outputs;
}

// The exit status is 0 if `work` gives true, and 1 if it gives false or throws.
template <std::size_t piece_count>
int run(bool (&work)(Data&, const std::string&), const std::string_view (&all_pieces)[piece_count], int argc,
        char** argv) {
  if (argc > 2) {
    std::fprintf(stderr, "usage: %s [WEIGHTS.safetensors]\n", argv[0]);
    return 2;
  }
  try {
    Data data;
    for (const std::string_view piece : all_pieces) data.append(piece);
    return work(data, argc > 1 ? argv[1] : "") ? 0 : 1;
  } catch (const std::exception& error) {
    std::printf("FAILED: %s\n", error.what());
    return 1;
  }
}

}  // namespace sofie_harness
