// The functions through which race.py loads, checks and times a contender.
#include "contender.hxx"

#include <chrono>
#include <cstdio>
#include <fstream>
#include <memory>
#include <stdexcept>
#include <string>

namespace {

struct Loaded {
  std::vector<race::Inputs> calls;
  std::unique_ptr<race::Contender> contender;
};

// As write_calls() in models/inputs.py writes them.
std::vector<race::Inputs> read_calls(const char* path) {
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  const auto count = [&] {
    std::int64_t value = 0;
    file.read(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  };
  const auto read = [&](auto& vector) {
    vector.resize(count());
    file.read(reinterpret_cast<char*>(vector.data()), vector.size() * sizeof vector[0]);
  };
  std::vector<race::Inputs> calls(count());
  for (race::Inputs& inputs : calls) {
    inputs.resize(count());
    for (race::Tensor& tensor : inputs) tensor.type = race::Type{count()}, read(tensor.shape), read(tensor.bytes);
  }
  return calls;
}

template <class T>
std::vector<double> widened(const void* values, std::size_t count) {
  return {static_cast<const T*>(values), static_cast<const T*>(values) + count};
}

}  // namespace

race::Type race::type_called(std::string_view name) {
  if (name == "float32") return Type::float32;
  if (name == "float64") return Type::float64;
  if (name == "int32") return Type::int32;
  if (name == "int64") return Type::int64;
  if (name == "bool") return Type::boolean;
  throw std::invalid_argument("An output is " + std::string(name) + ". Add that type to contender.hxx.");
}

std::vector<double> race::as_doubles(Type type, const void* values, std::size_t count) {
  switch (type) {
    case Type::float32:
      return widened<float>(values, count);
    case Type::float64:
      return widened<double>(values, count);
    case Type::int32:
      return widened<std::int32_t>(values, count);
    case Type::int64:
      return widened<std::int64_t>(values, count);
    case Type::boolean:
      return widened<std::uint8_t>(values, count);
  }
  throw std::invalid_argument("An output has a type that contender.hxx lacks. Add it there.");
}

// Makes the first call. After a failure, which it prints, it gives null.
extern "C" Loaded* race_open(const char* file, const char* calls) try {
  auto loaded = std::make_unique<Loaded>();
  loaded->calls = read_calls(calls);
  loaded->contender.reset(race::make(file, loaded->calls));
  loaded->contender->run(0);
  return loaded.release();
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return nullptr;
}

extern "C" void race_close(Loaded* loaded) { delete loaded; }

extern "C" void race_outputs(Loaded* loaded,
                             void (*take)(std::size_t output, const double* values, std::size_t count)) {
  for (std::size_t call = 0; call < loaded->calls.size(); ++call) {
    const race::Outputs outputs = loaded->contender->outputs(call);
    for (std::size_t i = 0; i < outputs.size(); ++i) take(i, outputs[i].data(), outputs[i].size());
  }
}

// The nanoseconds a call, over `count` calls that go round the inputs from number `first` on.
extern "C" double race_time(Loaded* loaded, std::size_t first, std::size_t count) {
  const std::size_t calls = loaded->calls.size();
  std::size_t next = first % calls;
  const auto start = std::chrono::steady_clock::now();
  for (std::size_t i = 0; i < count; ++i) {
    loaded->contender->run(next);
    if (++next == calls) next = 0;
  }
  return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count() / count;
}

// The nanoseconds that it takes to make a contender, without those to destroy it.
extern "C" double race_time_opening(Loaded* loaded, const char* file, std::size_t count) {
  std::chrono::duration<double, std::nano> spent{};
  for (std::size_t i = 0; i < count; ++i) {
    const auto start = std::chrono::steady_clock::now();
    const std::unique_ptr<race::Contender> opened(race::make(file, loaded->calls));
    spent += std::chrono::steady_clock::now() - start;
  }
  return spent.count() / count;
}
