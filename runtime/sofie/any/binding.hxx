// Matches a caller's inputs to a model's: the names once, and the types and shapes at each call.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "sofie/any/inputs.hxx"
#include "sofie/any/model.hxx"

namespace sofie_any {

class Binding {
 public:
  // As the descriptor's `run` takes them.
  std::vector<std::size_t> sizes;
  std::vector<const void*> addresses;
  bool has_doubles = false;
  bool has_new_sizes = true;  // until the caller says that it has seen them

  Binding(const Model& model, const std::vector<std::string>& names)
      : sizes(model.code.descriptor->size_count), addresses(model.inputs.size()), model_(model) {
    std::vector<bool> is_given(model.inputs.size()), is_set(sizes.size());
    slots_.reserve(names.size());
    for (const std::string& name : names) {
      std::size_t number = 0;
      while (number < is_given.size() && model.inputs[number].name != name) ++number;
      if (number == is_given.size()) refuse("it has no input " + in_quotes(name) + ". " + signature());
      if (is_given[number]) refuse("input " + in_quotes(name) + " is given twice. " + signature());
      is_given[number] = true;
      const sofie_tensor& tensor = model.code.descriptor->inputs[number];
      Slot slot{number, &tensor, type_called(tensor.type), 0};
      for (std::size_t axis = 0; axis < tensor.rank; ++axis) {
        if (tensor.extents[axis] >= 0 || is_set[size_at(slot, axis)]) continue;
        is_set[size_at(slot, axis)] = true;
        slot.sets |= std::uint64_t{1} << axis;
      }
      slots_.push_back(slot);
    }
    for (std::size_t number = 0; number < is_given.size(); ++number) {
      if (!is_given[number]) refuse("input " + in_quotes(model.inputs[number].name) + " is missing. " + signature());
    }
  }

  // Given is an Argument or an Input.
  template <class Given>
  void take(const Given* given, std::size_t count) {
    if (count != slots_.size()) refuse_count(count);
    for (const Slot& slot : slots_) {
      take(slot, given->elements, given->shape);
      ++given;
    }
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(const std::string& message) const {
    throw std::invalid_argument(model_.code.place + ": " + message);
  }

 private:
  struct Slot {
    std::size_t number;  // in the model
    const sofie_tensor* tensor;
    Type type;
    std::uint64_t sets;  // a bit for each axis that is the first with its dynamic size
  };

  static std::size_t size_at(const Slot& slot, std::size_t axis) {
    return static_cast<std::size_t>(SOFIE_SIZE(slot.tensor->extents[axis]));
  }

  void take(const Slot& slot, const Elements& elements, const Shape& shape) {
    const sofie_tensor& tensor = *slot.tensor;
    has_doubles = elements.type == Type::float64 && model_.code.descriptor->run_doubles;
    if (!stands_for(elements.type, slot.type) && !has_doubles && elements.type != Type::none)
      refuse_type(slot, elements);
    if (shape.size() != tensor.rank) refuse_shape(slot, shape);
    std::size_t count = 1;
    for (std::size_t axis = 0; axis < tensor.rank; ++axis) {
      const std::size_t extent = shape[axis];
      count *= extent;
      if (tensor.extents[axis] >= 0) {
        if (extent != static_cast<std::size_t>(tensor.extents[axis])) refuse_shape(slot, shape);
      } else if (std::size_t& size = sizes[size_at(slot, axis)]; extent != size) {
        if (!(slot.sets >> axis & 1)) refuse_size(slot, shape, axis);
        size = extent;
        has_new_sizes = true;
      }
    }
    const std::size_t element_size = has_doubles ? sizeof(double) : tensor.element_size;
    const bool is_other_length = elements.bytes != Elements::unknown && elements.bytes != count * element_size;
    if (is_other_length || (count != 0 && !elements.data)) refuse_length(slot, elements, shape, count, element_size);
    addresses[slot.number] = elements.data;
  }

  static std::string spelled(const Shape& shape) {
    const auto extent = [&](std::size_t axis) { return std::to_string(static_cast<long long>(shape[axis])); };
    return "[" + listed(shape.size(), extent) + "]";
  }

  static std::string spelled(const TensorInfo& info) {
    const auto extent = [&](std::size_t at) {
      return info.shape[at] < 0 ? info.axes[at] : std::to_string(info.shape[at]);
    };
    return info.type + " [" + listed(info.shape.size(), extent) + "]";
  }

  std::string signature() const {
    const auto input = [&](std::size_t k) {
      return in_quotes(model_.inputs[k].name) + " " + spelled(model_.inputs[k]);
    };
    return "It takes " + (model_.inputs.empty() ? "none" : listed(model_.inputs.size(), input)) + ".";
  }

  std::string input(const Slot& slot) const { return "input " + in_quotes(model_.inputs[slot.number].name); }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_count(std::size_t count) const {
    refuse("the call was bound to " + std::to_string(slots_.size()) + " names, but is given " + std::to_string(count) +
           ". Give an input for each name, in their order.");
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_type(const Slot& slot, const Elements& elements) const {
    refuse(input(slot) + " is given as " + name_of(elements.type) + ", but the model takes " + name_of(slot.type) +
           ".");
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_shape(const Slot& slot, const Shape& shape) const {
    refuse(input(slot) + " has the shape " + spelled(shape) + ", but the model takes " +
           spelled(model_.inputs[slot.number]) + ".");
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_size(const Slot& slot, const Shape& shape,
                                                          std::size_t axis) const {
    const auto has_size = [&](const Slot& other) {
      const std::int64_t* const extents = other.tensor->extents;
      return std::count(extents, extents + other.tensor->rank, slot.tensor->extents[axis]) != 0;
    };
    const TensorInfo& info = model_.inputs[slot.number];
    refuse(input(slot) + " has the shape " + spelled(shape) + ", but the model takes " + spelled(info) + ", and " +
           input(*std::find_if(slots_.begin(), slots_.end(), has_size)) + " has made " + info.axes[axis] + " " +
           std::to_string(static_cast<long long>(sizes[size_at(slot, axis)])) + ".");
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse_length(const Slot& slot, const Elements& elements,
                                                            const Shape& shape, std::size_t count,
                                                            std::size_t element_size) const {
    const bool is_null = elements.bytes == Elements::unknown || (!elements.data && elements.bytes != 0);
    refuse(input(slot) +
           (is_null ? " is a null pointer" : " has " + std::to_string(elements.bytes / element_size) + " elements") +
           ", but its shape " + spelled(shape) + " needs " + std::to_string(static_cast<long long>(count)) + ".");
  }

  const Model& model_;
  std::vector<Slot> slots_;
};

}  // namespace sofie_any
