// Runs any plug-in: by_name PLUGIN CALLS RESULTS. A call is a number of tensors. Each has a line with its name, a line
// with its type, rank, extents and size in bytes, and then those bytes.
#include <fstream>
#include <iostream>
#include <sofie/any_session.hxx>

struct Tensor {
  std::string name, type, bytes;
  std::vector<std::size_t> shape;
};

static std::istream& operator>>(std::istream& in, Tensor& tensor) {
  std::size_t rank = 0, size = 0;
  std::getline(in >> std::ws, tensor.name) >> tensor.type >> rank;
  tensor.shape.resize(rank);
  for (std::size_t& extent : tensor.shape) in >> extent;
  (in >> size).ignore();
  tensor.bytes.resize(size);
  return in.read(tensor.bytes.data(), static_cast<std::streamsize>(size));
}

int main(int, char** arguments) try {
  const auto model = sofie::AnySession::open(arguments[1]);
  std::ifstream calls(arguments[2], std::ios::binary);
  std::ofstream results(arguments[3], std::ios::binary);
  for (std::size_t count; calls >> count;) {
    std::vector<Tensor> tensors(count);
    std::vector<sofie::AnySession::Input> inputs;
    for (Tensor& x : tensors) {
      calls >> x;
      inputs.push_back({x.name, {x.bytes.data(), x.bytes.size(), x.type}, x.shape});
    }
    const auto outputs = model.run(inputs);
    results << outputs.size() << '\n';
    for (const auto& y : outputs) {
      results << y.name() << '\n' << y.type() << ' ' << y.shape().size();
      for (const std::size_t extent : y.shape()) results << ' ' << extent;
      results << ' ' << y.size_in_bytes() << '\n';
      results.write(static_cast<const char*>(y.bytes()), static_cast<std::streamsize>(y.size_in_bytes()));
    }
  }
  std::cout << model.isa();
} catch (const std::exception& error) {
  std::cout << error.what();
  return 1;
}
