#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "sofie/model.h"

namespace sofie_harness {

using Bytes = std::vector<char>;
using Counts = std::vector<std::size_t>;

// Reads the embedded data, in the order in which the generator wrote it.
class Data {
 public:
  void append(std::string_view piece) { all_ += piece; }

  std::size_t count() { return static_cast<std::size_t>(next<std::uint64_t>()); }
  double number() { return next<double>(); }

  Counts counts(std::size_t length) {
    Counts values(length);
    for (std::size_t& value : values) value = count();
    return values;
  }

  template <class Container = Bytes>
  Container array() {
    Container bytes(count(), 0);
    position_ += all_.copy(bytes.data(), bytes.size(), position_);
    return bytes;
  }

  std::vector<Bytes> arrays(std::size_t length) {
    std::vector<Bytes> values(length);
    for (Bytes& value : values) value = array();
    return values;
  }

 private:
  template <class T>
  T next() {
    T value{};
    position_ += all_.copy(reinterpret_cast<char*>(&value), sizeof value, position_);
    return value;
  }

  std::string all_;
  std::size_t position_ = 0;
};

// A descriptor with an open session.
struct Model : sofie_descriptor {
  sofie_session* session = nullptr;

  Model(const sofie_descriptor* descriptor, const char* weights_path) : sofie_descriptor(*descriptor) {
    check(open(weights_path, &session));
  }
  Model(const Model&) = delete;
  ~Model() { close(session); }

  void check(sofie_error* error, const std::string& place = "") const {
    if (!error) return;
    const std::string message = place + error->message;
    free_error(error);
    throw std::runtime_error(message);
  }
};

inline std::vector<const void*> addresses(const std::vector<Bytes>& tensors) {
  std::vector<const void*> each(tensors.size());
  for (std::size_t number = 0; number < each.size(); ++number) each[number] = tensors[number].data();
  return each;
}

// The outputs of calls with the same sizes. An error's message starts with `place`.
class Call {
 public:
  Call(const Model& model, Counts sizes, std::string place = "")
      : model_(model), sizes_(std::move(sizes)), place_(std::move(place)) {
    std::vector<sofie_shape> shapes(model.output_count);
    model.check(model.output_shapes(sizes_.data(), shapes.data()), place_);
    for (std::size_t number = 0; number < shapes.size(); ++number) {
      const sofie_tensor& tensor = model.outputs[number];
      arrays_[number].shape = shapes[number];
      // An unlikely value, so that an element that the model does not write shows.
      room_[number].assign(size_in_bytes(number), 113);
      addresses_[number] = arrays_[number].data = room_[number].data();
      if (std::count(tensor.extents, tensor.extents + tensor.rank, SOFIE_FROM_DATA)) {
        addresses_[number] = &arrays_[number];
      }
    }
  }
  Call(const Call&) = delete;
  ~Call() {
    for (sofie_array& array : arrays_) {
      if (array.release) array.release(&array);
    }
  }

  void run(const void* const* inputs) {
    if (sofie_error* error =
            model_.run(model_.session, nullptr, sizes_.data(), inputs, addresses_.data(), /*seed=*/0)) {
      model_.check(error, place_);
    }
  }

  Counts shape(std::size_t output) const {
    const sofie_shape& found = arrays_[output].shape;
    return Counts(found.extents, found.extents + found.rank);
  }

  Bytes values(std::size_t output) const {
    const char* const first = static_cast<const char*>(arrays_[output].data);
    return Bytes(first, first + size_in_bytes(output));
  }

 private:
  std::size_t size_in_bytes(std::size_t output) const {
    std::size_t size = model_.outputs[output].element_size;
    for (const std::size_t extent : shape(output)) size *= extent;
    return size;
  }

  const Model& model_;
  Counts sizes_;
  std::string place_;
  std::vector<Bytes> room_ = std::vector<Bytes>(model_.output_count);
  std::vector<sofie_array> arrays_ = std::vector<sofie_array>(model_.output_count);
  std::vector<void*> addresses_ = std::vector<void*>(model_.output_count);
};

// The exit status is 0 if `work` gives true, and 1 if it gives false or throws.
template <std::size_t piece_count>
int run(bool (&work)(const Model&, Data&), const sofie_descriptor* descriptor,
        const std::string_view (&all_pieces)[piece_count], int argc, char** argv) {
  if (argc > 2) {
    std::fprintf(stderr, "usage: %s [WEIGHTS.safetensors]\n", argv[0]);
    return 2;
  }
  try {
    Data data;
    for (const std::string_view piece : all_pieces) data.append(piece);
    return work(Model(descriptor, argv[1]), data) ? 0 : 1;
  } catch (const std::exception& error) {
    std::printf("FAILED: %s\n", error.what());
    return 1;
  }
}

}  // namespace sofie_harness
