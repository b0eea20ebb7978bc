// Makes the C descriptor of model.h from a Session and a few generated tables.
#pragma once

#include "sofie/core/items.hxx"
#include "sofie/core/workspace.hxx"
#include "sofie/weights/metadata.hxx"

namespace sofie_runtime {
namespace {
namespace c_interface {

using std::size_t;

inline constexpr sofie_error out_of_memory = {SOFIE_OUT_OF_MEMORY, "There is not enough memory."};

[[gnu::cold, gnu::noinline]] inline sofie_error* make_error(sofie_status status, const std::exception* cause) {
  const char* const message = cause ? cause->what() : "A custom operator threw something that is not a std::exception.";
  const size_t size = std::strlen(message) + 1;
  auto* const error = static_cast<sofie_error*>(std::malloc(sizeof(sofie_error) + size));
  if (!error) return const_cast<sofie_error*>(&out_of_memory);
  *error = {status, static_cast<const char*>(std::memcpy(error + 1, message, size))};
  return error;
}

inline void free_error(sofie_error* error) {
  if (error != &out_of_memory) std::free(error);
}

// For the exception that is being handled.
[[gnu::cold, gnu::noinline]] inline sofie_error* caught() {
  try {
    throw;
  } catch (const std::invalid_argument& cause) {
    return make_error(SOFIE_INVALID_ARGUMENT, &cause);
  } catch (const std::out_of_range& cause) {
    return make_error(SOFIE_OUT_OF_RANGE, &cause);
  } catch (const std::length_error& cause) {
    return make_error(SOFIE_TOO_LARGE, &cause);
  } catch (const std::domain_error& cause) {
    return make_error(SOFIE_DOMAIN_ERROR, &cause);
  } catch (const std::bad_alloc& cause) {
    return make_error(SOFIE_OUT_OF_MEMORY, &cause);
  } catch (const std::exception& cause) {
    return make_error(SOFIE_FAILED, &cause);
  } catch (...) {
    return make_error(SOFIE_FAILED, nullptr);
  }
}

// A row of a table of inputs or outputs. T is an element in memory.
template <class T, size_t Bytes>
constexpr sofie_tensor tensor(const char (&name)[Bytes], const char* type, std::initializer_list<int64_t> extents) {
  sofie_tensor row = {name, Bytes - 1, type, sizeof(T), 0, {}};
  for (const int64_t extent : extents) row.extents[row.rank++] = extent;
  return row;
}

// The arguments of sofie_run, in the types that Session::infer_into takes.
struct Call {
  const size_t* sizes;
  const void* const* inputs;
  void* const* outputs;
  uint64_t seed;

  template <class T>
  const T* input(size_t number) const {
    return static_cast<const T*>(inputs[number]);
  }
  template <class T>
  T* output(size_t number) const {
    return static_cast<T*>(outputs[number]);
  }

  // The vector behind an output that is a sofie_array. One that another model has filled starts afresh.
  template <class T>
  std::vector<T>& vector(size_t number) const {
    sofie_array& array = *output<sofie_array>(number);
    if (array.release != release<T>) {
      if (array.release) array.release(&array);
      static_assert(sizeof(std::vector<T>) <= sizeof array.reserved);
      new (array.reserved) std::vector<T>();
      array.release = release<T>;
    }
    return held<T>(array);
  }

  // Shows the caller what the call has left in that vector.
  template <class T, class Shapes>
  void publish(size_t number, const Shapes& shapes) const {
    sofie_array& array = *output<sofie_array>(number);
    array.data = held<T>(array).data();
    array.shape.rank = 0;
    for (const size_t extent : shapes[number]) array.shape.extents[array.shape.rank++] = extent;
  }

 private:
  template <class T>
  static std::vector<T>& held(sofie_array& array) {
    return *std::launder(static_cast<std::vector<T>*>(static_cast<void*>(array.reserved)));
  }

  template <class T>
  static void release(sofie_array* array) {
    held<T>(*array).~vector();
    array->data = nullptr;
    array->release = nullptr;
  }
};

template <class Session>
[[gnu::cold]] sofie_error* open(const char* weights_path, sofie_session** session) try {
  *session = reinterpret_cast<sofie_session*>(new Session(weights_path ? weights_path : ""));
  return nullptr;
} catch (...) {
  return caught();
}

template <class Session>
[[gnu::cold]] sofie_error* open_bytes(const void* data, size_t size, sofie_session** session) try {
  *session = reinterpret_cast<sofie_session*>(new Session(Session::from_bytes(data, size)));
  return nullptr;
} catch (...) {
  return caught();
}

template <class Access, std::shared_ptr<const void> open_weights(const Origin&)>
[[gnu::cold]] sofie_error* open_beside(const char* library_path, sofie_session** session) try {
  const Origin origin = {Origin::own, library_path, nullptr, 0};
  *session = reinterpret_cast<sofie_session*>(new auto(Access::around(open_weights(origin))));
  return nullptr;
} catch (...) {
  return caught();
}

template <class Session, class Access, const Metadata& metadata_of(const std::shared_ptr<const void>&)>
const sofie_property* metadata(const sofie_session* session, size_t* count) {
  return metadata_of(Access::weights(*reinterpret_cast<const Session*>(session))).entries(count);
}

template <class Session>
[[gnu::cold]] void close(sofie_session* session) {
  delete reinterpret_cast<Session*>(session);
}

template <class Session>
const char* isa(const sofie_session* session) {
  return reinterpret_cast<const Session*>(session)->isa();
}

template <class... Extents>
void set_shape(sofie_shape& shape, Extents... extents) {
  shape.rank = sizeof...(extents);
  [[maybe_unused]] size_t* next = shape.extents;
  ((*next++ = static_cast<size_t>(extents)), ...);
}

template <void find_shapes(const size_t*, sofie_shape*)>
sofie_error* output_shapes(const size_t* sizes, sofie_shape* shapes) try {
  find_shapes(sizes, shapes);
  return nullptr;
} catch (...) {
  return caught();
}

template <class Session, void infer(const Session&, const Call&)>
sofie_error* run(const sofie_session* session, sofie_workspace* workspace, const size_t* sizes,
                 const void* const* inputs, void* const* outputs, uint64_t seed) try {
  const Lending lending(workspace);
  infer(*reinterpret_cast<const Session*>(session), {sizes, inputs, outputs, seed});
  return nullptr;
} catch (...) {
  return caught();
}

template <class Session, void infer(const Session&, const Call&), class Items>
[[gnu::cold]] sofie_error* run_each(const sofie_session* session, sofie_workspace* workspace, size_t count,
                                    const size_t* sizes, const void* const* inputs, void* const* outputs,
                                    uint64_t seed) try {
  const sofie_descriptor& model = *Session::descriptor();
  const Lending lending(workspace);
  Items items;
  for (Call call = {sizes, inputs, outputs, seed}; count > 0; --count, ++call.seed) {
    items.add([=] { infer(*reinterpret_cast<const Session*>(session), call); });
    call.sizes += model.size_count, call.inputs += model.input_count, call.outputs += model.output_count;
  }
  items.finish();
  return nullptr;
} catch (...) {
  return caught();
}

}  // namespace c_interface
}  // namespace
}  // namespace sofie_runtime
