// Follows a model's binding.cxx. Makes the calls listed in argv[1], and writes their results to argv[2].
// argv[3], if given, is a weights file.
// Every tensor has a heap block of exactly its size, so that AddressSanitizer sees any overrun.
// With TRAPS, a floating-point exception that experiments trap ends the program.
#include <cfenv>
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

// In memory, where bool takes a byte and a 16-bit float four.
static std::size_t element_size(const std::string& type) {
  if (type == "bool") return 1;
  if (type == "float16" || type == "bfloat16") return 4;
  return std::stoul(type.substr(type.find_first_of("0123456789"))) / 8;
}

static std::vector<std::size_t> output_bytes(const std::vector<std::size_t>& extents) {
  std::vector<std::size_t> bytes;
  auto extent = extents.begin();
  for (const auto& output : Model::outputs()) {
    bytes.push_back(element_size(output.type));
    for (std::size_t axis = 0; axis < output.shape.size(); ++axis) bytes.back() *= *extent++;
  }
  return bytes;
}

int main(int count_of_arguments, char** argv) {
  std::ifstream in(argv[1], std::ios::binary);
  std::ofstream out(argv[2], std::ios::binary);
#ifdef TRAPS
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#endif
  const Model model(count_of_arguments > 3 ? argv[3] : "");
  out << model.isa() << '\n';
  while (in.peek() != EOF) {
    const auto sizes = read_array<std::size_t>(in);
    std::vector<std::vector<char>> tensors;
    for (std::size_t i = 0; i < Model::inputs().size(); ++i) tensors.push_back(read_array<char>(in));

    std::vector<std::size_t> extents;
    for (const auto& output : Model::outputs()) extents.resize(extents.size() + output.shape.size());
    const char* error = sofie_shapes(sizes.data(), extents.data());
    for (std::size_t bytes : output_bytes(extents)) tensors.emplace_back(bytes, 'z');

    std::vector<void*> pointers;
    for (auto& tensor : tensors) pointers.push_back(tensor.data());
    if (error || (error = sofie_run(&model, sizes.data(), pointers.data(), extents.data(), 0))) {
      std::cerr << error << '\n';
      return 1;
    }
    write_array(out, extents);
    auto pointer = pointers.begin() + static_cast<std::ptrdiff_t>(Model::inputs().size());
    for (std::size_t bytes : output_bytes(extents)) {
      out.write(static_cast<const char*>(*pointer++), static_cast<std::streamsize>(bytes));
    }
  }
}
