// Follows a model's binding.cxx. Makes the calls listed in argv[1], and writes their results to argv[2].
// argv[3], if given, is a weights file.
// Every tensor has a heap block of exactly its size, so that AddressSanitizer sees any overrun.
#include <fstream>
#include <iostream>

template <class T>
static std::vector<T> read_array(std::istream& in) {
  std::uint64_t count = 0;
  in.read(reinterpret_cast<char*>(&count), sizeof count);
  std::vector<T> values(count);
  in.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(count * sizeof(T)));
  return values;
}

template <class T>
static void write_array(std::ostream& out, const std::vector<T>& values) {
  out.write(reinterpret_cast<const char*>(values.data()), static_cast<std::streamsize>(values.size() * sizeof(T)));
}

int main(int count_of_arguments, char** argv) {
  std::ifstream in(argv[1], std::ios::binary);
  std::ofstream out(argv[2], std::ios::binary);
  const Model model(count_of_arguments > 3 ? argv[3] : "");
  out << model.isa() << '\n';
  while (in.peek() != EOF) {
    const auto sizes = read_array<std::size_t>(in);
    std::vector<std::vector<float>> tensors;
    for (std::size_t i = 0; i < Model::inputs().size(); ++i) tensors.push_back(read_array<float>(in));

    std::vector<std::size_t> extents(1024);
    sofie_shapes(sizes.data(), extents.data());
    auto extent = extents.begin();
    for (const auto& output : Model::outputs()) {
      std::size_t count = 1;
      for (std::size_t axis = 0; axis < output.shape.size(); ++axis) count *= *extent++;
      tensors.emplace_back(output.type == "int64" ? 2 * count : count, -777.0f);
    }
    extents.erase(extent, extents.end());

    std::vector<void*> pointers;
    for (auto& tensor : tensors) pointers.push_back(tensor.data());
    if (const char* error = sofie_run(&model, sizes.data(), pointers.data())) {
      std::cerr << error << '\n';
      return 1;
    }
    write_array(out, extents);
    for (std::size_t i = Model::inputs().size(); i < tensors.size(); ++i) write_array(out, tensors[i]);
  }
}
