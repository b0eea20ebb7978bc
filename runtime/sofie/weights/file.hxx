// A weights file that has been opened and checked, from which a model takes its tensors.
#pragma once

#include "sofie/core/error.hxx"
#include "sofie/core/memory.hxx"
#include "sofie/weights/checksum.hxx"
#include "sofie/weights/metadata.hxx"

#ifndef SOFIE_LINKED_LOADER
#include "sofie/weights/open.hxx"
#endif

namespace sofie_runtime {
namespace {

// An empty path stands for the model's own weights.
inline Origin origin_of(const std::string& path) {
  return {path.empty() ? Origin::own : Origin::file, path.empty() ? nullptr : path.c_str(), nullptr, 0};
}
inline Origin origin_of(const void* data, size_t size) { return {Origin::memory, nullptr, data, size}; }

class WeightsFile {
 public:
  // Here the model's own weights are the embedded ones.
  [[gnu::cold, gnu::noinline]] WeightsFile(const Origin& origin, const Expected& expected, Metadata& metadata)
      : WeightsFile() {
    label_ = origin.kind == Origin::file  ? origin.path
             : origin.kind == Origin::own ? "embedded weights"
                                          : "weights in memory";
#ifdef SOFIE_LINKED_LOADER
    open_with_linked_code(origin, expected, contents_);
#else
    open_weights(origin, expected, contents_);
#endif
    if (contents_.lacks_memory) throw std::bad_alloc();
    if (contents_.cause) fail(contents_.cause, contents_.remedy);
    metadata.take_from(contents_);
  }

  WeightsFile(const WeightsFile&) = delete;

  SOFIE_UNOPTIMISED ~WeightsFile() {
    std::free(contents_.file_memory);
    std::free(contents_.header_memory);
    std::free(contents_.names_memory);
    std::free(contents_.metadata);
  }

  bool has(std::string_view name) const { return find_tensor(contents_, name.data(), name.size()); }

  // A tensor of exactly this shape.
  template <class T>
  void read(T* to, std::string_view name, std::initializer_list<size_t> shape) const {
    read_bytes(to, name, shape, type_name<T>(), sizeof(T));
  }

  // Gives the number of elements.
  [[gnu::cold, gnu::noinline]] size_t read_bytes(void* to, std::string_view name, std::initializer_list<size_t> shape,
                                                 const char* type, size_t element_size) const {
    const StoredTensor& tensor = find(name);
    bool fits = equals(tensor.type, type) && tensor.shape.size == shape.size();
    size_t count = 1;
    for (size_t axis = 0; fits && axis < shape.size(); ++axis) {
      fits = tensor.shape.data[axis] == shape.begin()[axis];
      count *= shape.begin()[axis];
    }
    if (!fits || tensor.end - tensor.start != count * element_size) fail_tensor(name, wrong_form);
    std::memcpy(to, contents_.data + tensor.start, count * element_size);
    return count;
  }

  // The elements of a tensor of whatever shape.
  template <class T>
  [[gnu::cold, gnu::noinline]] Array<T> any_tensor(std::string_view name) const {
    const StoredTensor& tensor = find(name);
    const size_t size = tensor.end - tensor.start;
    if (!equals(tensor.type, type_name<T>()) || size % sizeof(T) != 0) fail_tensor(name, wrong_form);
    Array<T> values(size / sizeof(T));
    std::memcpy(values, contents_.data + tensor.start, size);
    return values;
  }

  // For a tensor whose values decided a shape when the code was generated.
  [[gnu::cold]] void require_unchanged(std::string_view name, std::uint32_t crc32) const {
    const StoredTensor& tensor = find(name);
    const std::uint32_t found = Checksum().of(contents_.data + tensor.start, tensor.end - tensor.start);
    if (found != crc32) fail_tensor(name, "decides a shape, and has changed", "Generate again");
  }

  [[noreturn, gnu::noinline]] void fail(const char* cause, const char* remedy = nullptr) const {
    raise<std::runtime_error>({label_, ": ", cause, ". ", remedy ? remedy : rewrite, "."});
  }

 private:
  static constexpr const char* rewrite = "Write it again with sofiegen generate";
  static constexpr const char* wrong_form = "has the wrong type or shape";

  // Once this has run, the destructor will, even if the other constructor throws.
  WeightsFile() = default;

  template <class T>
  static constexpr const char* type_name() {
    constexpr const char* names[3][4] = {
        {"U8", "U16", "U32", "U64"}, {"I8", "I16", "I32", "I64"}, {"", "", "F32", "F64"}};
    return names[std::is_signed_v<T> + std::is_floating_point_v<T>][__builtin_ctz(sizeof(T))];
  }

  const StoredTensor& find(std::string_view name) const {
    const StoredTensor* const found = find_tensor(contents_, name.data(), name.size());
    if (!found) raise<std::runtime_error>({label_, ": it has no tensor '", name, "'. ", rewrite, "."});
    return *found;
  }

  [[noreturn, gnu::noinline]] void fail_tensor(std::string_view name, const char* fault,
                                               const char* remedy = rewrite) const {
    raise<std::runtime_error>({label_, ": tensor '", name, "' ", fault, ". ", remedy, "."});
  }

  std::string_view label_;
  Contents contents_{};
};

}  // namespace
}  // namespace sofie_runtime
