// What an AnySession gives. These types own their elements, so they may outlive the model.
#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <vector>

#include "sofie/any/types.hxx"

namespace sofie_any {

class Output {
 public:
  const std::string& name() const { return name_; }
  // As NumPy calls it, such as "float32".
  const std::string& type() const { return type_name_; }
  const std::vector<std::size_t>& shape() const { return shape_; }
  // The number of elements.
  std::size_t size() const { return size_; }

  // Flat and row-major. T must be the output's type.
  template <class T>
  const T* data() const {
    if (!stands_for(type_of<T>(), type_)) refuse(type_of<T>());
    return static_cast<const T*>(bytes());
  }
  template <class T>
  std::vector<T> to_vector() const {
    return {data<T>(), data<T>() + size_};
  }
  const void* bytes() const { return memory_.data(); }
  std::size_t size_in_bytes() const { return size_ * element_size_; }

 private:
  friend class Call;

  explicit Output(const sofie_tensor& tensor)
      : name_(tensor.name, tensor.name_length),
        type_name_(tensor.type),
        type_(type_called(tensor.type)),
        element_size_(tensor.element_size) {
    shape_.reserve(tensor.rank);
  }

  void* resize(const sofie_shape& shape) {
    shape_.resize(shape.rank);
    std::size_t count = 1;
    for (std::size_t axis = 0; axis < shape.rank; ++axis) count *= shape_[axis] = shape.extents[axis];
    size_ = 0;  // If there is no memory for more.
    if (memory_.size() < count * element_size_) memory_.resize(count * element_size_);
    size_ = count;
    return memory_.data();
  }

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(Type asked) const {
    throw std::invalid_argument("Output " + in_quotes(name_) + " holds " + name_of(type_) + ", but data() asks for " +
                                name_of(asked) + ". Read it as its own type.");
  }

  std::string name_, type_name_;
  Type type_;
  std::size_t element_size_, size_ = 0;
  std::vector<std::size_t> shape_;
  std::vector<unsigned char> memory_;
};

// In the model's order.
class Outputs {
 public:
  const Output& operator[](std::string_view name) const {
    for (const Output& each : all_) {
      if (each.name() == name) return each;
    }
    refuse(name);
  }
  // A template, so that 0 is no null pointer.
  template <class Integer, class = std::enable_if_t<std::is_integral_v<Integer>>>
  const Output& operator[](Integer number) const {
    return all_.at(static_cast<std::size_t>(number));
  }
  std::size_t size() const { return all_.size(); }
  std::vector<Output>::const_iterator begin() const { return all_.begin(); }
  std::vector<Output>::const_iterator end() const { return all_.end(); }

 private:
  friend class Call;

  [[noreturn, gnu::cold, gnu::noinline]] void refuse(std::string_view name) const {
    const std::string names = listed(size(), [&](std::size_t number) { return in_quotes(all_[number].name()); });
    throw std::out_of_range("The model has no output " + in_quotes(name) + ". It has " + names + ".");
  }

  std::vector<Output> all_;
};

}  // namespace sofie_any
