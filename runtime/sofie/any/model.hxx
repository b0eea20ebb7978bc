// A model's code and weights, as all the copies of an AnySession and their bound calls share them.
#pragma once

#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>
#include <string>
#include <vector>

#include "sofie/any/types.hxx"
#include "sofie/any/workspaces.hxx"

namespace sofie_any {

struct TensorInfo {
  std::string name;
  std::string type;                 // as NumPy calls it, such as "float32"
  std::vector<std::int64_t> shape;  // -1 where the size depends on the call
  std::vector<std::string> axes;    // the name of each such size of an input, and otherwise empty
};

struct Code {
  std::shared_ptr<const void> library;  // null if the model is linked into the program
  const sofie_descriptor* descriptor;
  std::string place;  // for messages: a plug-in's path, or else the model's namespace

  // Throws what the model's own Session would.
  void check(sofie_error* error) const {
    if (error) raise(error);
  }

 private:
  [[noreturn, gnu::cold, gnu::noinline]] void raise(sofie_error* error) const {
    const std::unique_ptr<sofie_error, void (*)(sofie_error*)> owner(error, descriptor->free_error);
    const std::string message = place + ": " + error->message;
    switch (error->status) {
      case SOFIE_INVALID_ARGUMENT:
        throw std::invalid_argument(message);
      case SOFIE_OUT_OF_RANGE:
        throw std::out_of_range(message);
      case SOFIE_TOO_LARGE:
        throw std::length_error(message);
      case SOFIE_DOMAIN_ERROR:
        throw std::domain_error(message);
      case SOFIE_OUT_OF_MEMORY:
        throw std::bad_alloc();
      default:
        throw std::runtime_error(message);
    }
  }
};

struct Model {
  const Code code;  // First, so that it is the last to go.
  const std::shared_ptr<const void> weights;
  const std::vector<TensorInfo> inputs = described(code.descriptor->inputs, code.descriptor->input_count);
  const std::vector<TensorInfo> outputs = described(code.descriptor->outputs, code.descriptor->output_count);
  mutable IdleWorkspaces workspaces{};

  const sofie_session* session() const { return static_cast<const sofie_session*>(weights.get()); }

 private:
  std::vector<TensorInfo> described(const sofie_tensor* tensors, std::size_t count) const {
    std::vector<TensorInfo> all;
    for (const sofie_tensor* tensor = tensors; all.size() < count; ++tensor) {
      TensorInfo info{{tensor->name, tensor->name_length}, tensor->type, {}, {}};
      for (std::size_t axis = 0; axis < tensor->rank; ++axis) {
        const std::int64_t extent = tensor->extents[axis];
        info.shape.push_back(extent < 0 ? -1 : extent);
        info.axes.push_back(extent <= SOFIE_SIZE(0) ? code.descriptor->size_names[SOFIE_SIZE(extent)] : "");
      }
      all.push_back(std::move(info));
    }
    return all;
  }
};

}  // namespace sofie_any
