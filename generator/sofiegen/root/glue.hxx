// What `evaluate` is written with. glue.py puts this in a namespace of its own, after the constants that it uses.

// cling inlines nothing unless it must.
#define SOFIE_GLUE __attribute__((always_inline)) inline

[[noreturn]] inline void fail(const std::string& cause) { throw std::invalid_argument(model + (": " + cause)); }

// Dask writes the library again for each run, which would crash a worker that had that very file loaded.
inline void* open_copy_of_library() {
  const std::string header = __FILE__, path = header.substr(0, header.rfind('/') + 1) + library_name;
  std::string content(library_size, '\0'), copy = path + ".XXXXXX";
  if (!std::ifstream(path, std::ios::binary).read(content.data(), content.size())) {
    throw std::runtime_error("cannot read " + path + ". Declare the model again.");
  }
  const int file = mkstemp(copy.data());
  const bool written = file >= 0 && (close(file), std::ofstream(copy, std::ios::binary) << content << std::flush);
  void* library = written ? dlopen(copy.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
  if (file >= 0) unlink(copy.c_str());
  if (!written) throw std::runtime_error("cannot write " + copy + ". Check that folder's permissions and space.");
  if (!library) throw std::runtime_error(std::string(dlerror()) + ". Compile it for this machine, with $CXX.");
  return library;
}

// Throws what a Session would have thrown.
[[noreturn]] inline void raise(const sofie_descriptor& descriptor, sofie_error* error) {
  const int status = error->status;
  const std::string message = error->message;
  descriptor.free_error(error);
  if (status == SOFIE_INVALID_ARGUMENT) throw std::invalid_argument(message);
  if (status == SOFIE_OUT_OF_RANGE) throw std::out_of_range(message);
  if (status == SOFIE_TOO_LARGE) throw std::length_error(message);
  if (status == SOFIE_DOMAIN_ERROR) throw std::domain_error(message);
  if (status == SOFIE_OUT_OF_MEMORY) throw std::bad_alloc();
  throw std::runtime_error(message);
}

struct Model : sofie_descriptor {
  sofie_session* session;  // Never closed, as a thread may outlive the globals.
};

inline Model open_model() {
  const auto plugin = reinterpret_cast<decltype(&sofie_plugin)>(dlsym(open_copy_of_library(), "sofie_plugin"));
  Model opened = {*plugin(), nullptr};
  if (sofie_error* error = opened.open(nullptr, &opened.session)) raise(opened, error);
  return opened;
}

SOFIE_GLUE const Model& loaded() {
  static const Model once = open_model();
  return once;
}

inline void load() { loaded(); }

// An output whose size depends on the data.
template <class T>
struct Growing {
  sofie_array array;

  SOFIE_GLUE Growing() { array.release = nullptr; }
  Growing(const Growing&) = delete;
  SOFIE_GLUE ~Growing() {
    if (array.release) array.release(&array);
  }
  SOFIE_GLUE T* data() { return static_cast<T*>(array.data); }
  SOFIE_GLUE std::size_t size() const {
    std::size_t count = 1;
    for (std::size_t axis = 0; axis < array.shape.rank; ++axis) count *= array.shape.extents[axis];
    return count;
  }
};

// On the stack, unless it is large.
template <class T>
class Buffer {
 public:
  SOFIE_GLUE explicit Buffer(std::size_t size) : size_(size), data_(size > room ? new T[size] : small_) {}
  Buffer(const Buffer&) = delete;
  SOFIE_GLUE ~Buffer() {
    if (data_ != small_) delete[] data_;
  }
  SOFIE_GLUE T* data() { return data_; }
  SOFIE_GLUE std::size_t size() const { return size_; }

 private:
  static constexpr std::size_t room = 512;
  std::size_t size_;
  T* data_;
  T small_[room];
};

// The descriptor's tables for one entry's calls.
template <std::size_t Sizes, std::size_t Inputs, std::size_t Outputs>
class Calls {
 public:
  SOFIE_GLUE explicit Calls(std::size_t count)
      : sizes_(count * Sizes), inputs_(count * Inputs), outputs_(count * Outputs) {}

  // An array cannot be empty, so each has one more.
  SOFIE_GLUE void add(const std::size_t (&sizes)[Sizes + 1], const void* const (&inputs)[Inputs + 1],
                      void* const (&outputs)[Outputs + 1]) {
    for (std::size_t each = 0; each < Sizes; ++each) sizes_.data()[count_ * Sizes + each] = sizes[each];
    for (std::size_t each = 0; each < Inputs; ++each) inputs_.data()[count_ * Inputs + each] = inputs[each];
    for (std::size_t each = 0; each < Outputs; ++each) outputs_.data()[count_ * Outputs + each] = outputs[each];
    ++count_;
  }

  // The descriptor has no run_each for doubles, and a single call has no company to gain from.
  SOFIE_GLUE void run(bool of_doubles) {
    const Model& plugin = loaded();
    sofie_error* error = nullptr;
    if (of_doubles || count_ < 2) {
      for (std::size_t call = 0; call < count_ && !error; ++call) {
        error = (of_doubles ? plugin.run_doubles : plugin.run)(plugin.session, nullptr, sizes_.data() + call * Sizes,
                                                               inputs_.data() + call * Inputs,
                                                               outputs_.data() + call * Outputs, 0);
      }
    } else {
      error = plugin.run_each(plugin.session, nullptr, count_, sizes_.data(), inputs_.data(), outputs_.data(), 0);
    }
    if (error) raise(plugin, error);
  }

 private:
  Buffer<std::size_t> sizes_;
  Buffer<const void*> inputs_;
  Buffer<void*> outputs_;
  std::size_t count_ = 0;
};

template <class... Columns>
constexpr bool are_numbers() {
  for (bool is_number : {true, std::is_arithmetic_v<Columns>...}) {
    if (!is_number) return false;
  }
  return true;
}

template <class Column>
constexpr bool fits_float() {
  if constexpr (std::is_arithmetic_v<Column>) {
    return std::is_same_v<Column, float> || sizeof(Column) < sizeof(float);
  } else {
    return fits_float<std::decay_t<decltype(std::declval<const Column&>()[0])>>();
  }
}

template <class... Columns>
constexpr bool fit_floats() {
  for (bool fits : {fits_float<Columns>()...}) {
    if (!fits) return false;
  }
  return true;
}

// The type in which a forest that compares doubles is given these columns.
template <class... Columns>
using FloatOrDouble = std::conditional_t<fit_floats<Columns...>(), float, double>;

constexpr std::size_t any_length = -1;

template <class Column>
SOFIE_GLUE std::size_t length_of(const Column& column) {
  if constexpr (std::is_arithmetic_v<Column>) {
    return any_length;
  } else {
    return std::size(column);
  }
}

// The length that all collections share. A number stands for as many copies of itself.
template <class... Columns>
SOFIE_GLUE std::size_t length(const Columns&... columns) {
  if constexpr (are_numbers<Columns...>()) return 1;
  std::size_t shared = any_length;
  const std::size_t lengths[] = {length_of(columns)...};
  for (std::size_t each : lengths) {
    if (shared == any_length) shared = each;
    if (each != any_length && each != shared) {
      fail("collections of " + std::to_string(shared) + " and " + std::to_string(each) +
           " elements describe the same objects. Give them one length.");
    }
  }
  return shared;
}

SOFIE_GLUE std::size_t fixed_length(const char* input, std::size_t found, std::size_t needed) {
  if (found != needed) {
    fail(std::string(input) + " takes " + std::to_string(needed) + " objects, and its columns have " +
         std::to_string(found) + ". Pad or cut the collections, as for the training.");
  }
  return needed;
}

SOFIE_GLUE std::size_t quotient(std::size_t a, std::size_t b) { return b ? a / b : 0; }

template <class T, class Column>
SOFIE_GLUE T element(const char* input, const Column& column, std::size_t row) {
  if constexpr (!std::is_arithmetic_v<Column>) {
    using Value = std::decay_t<decltype(column[row])>;
    static_assert(std::is_arithmetic_v<Value>, "A column must be a number, or a collection of numbers.");
    return element<T>(input, column[row], 0);
  } else {
    const T value = static_cast<T>(column);
    if constexpr (std::is_integral_v<T>) {
      static_assert(std::is_integral_v<Column>, "This input takes integers. Cast the column.");
      if (static_cast<Column>(value) != column || (value > 0) != (column > 0)) {
        fail(std::to_string(column) + " does not fit the type of " + input + ".");
      }
    }
    return value;
  }
}

template <bool FeaturesLast, class T, class... Columns>
SOFIE_GLUE void gather(const char* input, Buffer<T>& to, std::size_t rows, const Columns&... columns) {
  constexpr std::size_t features = sizeof...(Columns);
  if (rows * features != to.size()) {
    fail(std::string(input) + " needs " + std::to_string(to.size()) + " values, and its columns have " +
         std::to_string(rows * features) + ". Check the collections' lengths.");
  }
  for (std::size_t row = 0; row < rows; ++row) {
    T* const first = to.data() + (FeaturesLast ? row * features : row);
    std::size_t feature = 0;
    // A list and not a fold, which may have only 256 terms.
    [[maybe_unused]] const T values[] = {
        (first[feature++ * (FeaturesLast ? 1 : rows)] = element<T>(input, columns, row))...};
  }
}

template <bool IsNumber, class Values>
SOFIE_GLUE auto result(Values& values) {
  if constexpr (IsNumber) {
    return *values.data();
  } else {
    return ROOT::RVec<std::decay_t<decltype(*values.data())>>(values.data(), values.data() + values.size());
  }
}
