// What a caller gives to an AnySession. These types point to the caller's elements, and copy none.
#pragma once

#include <cstddef>
#include <iterator>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "sofie/any/types.hxx"

namespace sofie_any {

// A braced list of integers of any types, or an array or a container of them.
class Shape {
 public:
  template <class... Extents, class = std::enable_if_t<(std::is_integral_v<Extents> && ...)>>
  Shape(Extents... extents) {
    static_assert(sizeof...(extents) <= SOFIE_MOST_AXES);
    ((extents_[rank_++] = static_cast<std::size_t>(extents)), ...);
  }
  template <class All, class = std::enable_if_t<
                           std::is_integral_v<std::decay_t<decltype(*std::begin(std::declval<const All&>()))>>>>
  Shape(const All& extents) {
    if (std::size(extents) > SOFIE_MOST_AXES) throw std::invalid_argument("No model takes a shape with so many axes.");
    for (const auto extent : extents) extents_[rank_++] = static_cast<std::size_t>(extent);
  }
  Shape(const Shape& other) { *this = other; }
  Shape& operator=(const Shape& other) {
    rank_ = other.rank_;
    for (std::size_t axis = 0; axis < rank_; ++axis) extents_[axis] = other.extents_[axis];
    return *this;
  }

  std::size_t size() const { return rank_; }
  std::size_t operator[](std::size_t axis) const { return extents_[axis]; }

 private:
  std::size_t rank_ = 0;
  std::size_t extents_[SOFIE_MOST_AXES];  // Only those in use are ever written, as a call may take nanoseconds.
};

// Flat and row-major.
struct Elements {
  static constexpr std::size_t unknown = ~std::size_t();

  const void* data = nullptr;
  std::size_t bytes = unknown;
  Type type = Type::none;

  Elements(std::nullptr_t) {}
  template <class T>
  Elements(const T* first) : data(first), type(type_of<std::remove_cv_t<std::remove_all_extents_t<T>>>()) {}
  // The length of a std::vector or the like is checked against the shape.
  template <class Container, class = decltype(std::declval<const Container&>().data())>
  Elements(const Container& all) : Elements(all.data()) {
    bytes = static_cast<std::size_t>(all.size()) * sizeof *all.data();
  }
  // For a program that learns the type at run time, from TensorInfo::type.
  Elements(const void* first, std::size_t size_in_bytes, std::string_view type_name)
      : data(first), bytes(size_in_bytes), type(type_called(type_name)) {
    if (type == Type::none) throw std::invalid_argument("No model takes the type " + in_quotes(type_name) + ".");
  }
};

// Of a call whose names are bound already.
struct Argument {
  Elements elements;
  Shape shape;
};

struct Input {
  std::string name;
  Elements elements;
  Shape shape;

  Input(std::string_view its_name, const Elements& its_elements, const Shape& its_shape)
      : name(its_name), elements(its_elements), shape(its_shape) {}
};

}  // namespace sofie_any
