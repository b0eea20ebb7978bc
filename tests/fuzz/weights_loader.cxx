// A libFuzzer target for the weights loader. It follows the sources of two models; test_fuzzing.py makes them.
// A file must be refused with std::runtime_error, or give a Session that can be called.
#include <sys/mman.h>
#include <unistd.h>

namespace rt = sofie_runtime;

// Nearly every change would otherwise end at the checksum.
static std::string with_right_checksum(std::string file) {
  rt::Contents contents{};
  rt::WeightsBytes bytes{contents, file.data(), file.size(), nullptr, 0};
  rt::Header header{};
  const std::size_t data = rt::read_header(bytes, header);
  const std::unique_ptr<void, void (*)(void*)> owner(contents.header_memory, std::free);
  if (data == 0) return file;
  const rt::Checksum checksum;
  std::uint32_t crc32 = 0;
  for (const rt::StoredTensor* tensor = contents.tensors; tensor != contents.tensors + contents.count; ++tensor) {
    if (data + tensor->end > file.size()) return file;
    crc32 = checksum.of(file.data() + data + tensor->start, tensor->end - tensor->start, crc32);
  }
  const rt::Text found = header["sofie.crc32"];
  const std::string stored(found.data, found.data + found.size);
  const std::string right = std::to_string(crc32);
  const std::size_t place = file.find(".crc32\":\"" + stored);
  if (place == file.npos) return file;
  std::uint64_t length;
  std::memcpy(&length, file.data(), sizeof length);
  length += right.size() - stored.size();
  std::memcpy(file.data(), &length, sizeof length);
  return file.replace(place + 9, stored.size(), right);
}

template <class Session>
static void open_and_call(const std::string& path, const std::vector<char>& bytes) {
  constexpr float values[] = {0, 1, -1, 0.5f, 2, 33, 1e30f, rt::not_a_number, -rt::infinity};
  std::vector<float> x(70 * 4);
  for (std::size_t i = 0; i < x.size(); ++i) x[i] = values[i * i / 3 % std::size(values)];
  std::unique_ptr<const Session> model;
  try {
    model = std::make_unique<const Session>(bytes.size() % 16 < 8 ? Session(path)
                                                                  : Session::from_bytes(bytes.data(), bytes.size()));
  } catch (const std::runtime_error&) {
    return;
  }
  for (const std::string& key : model->metadata_keys()) model->metadata(key);
  for (std::size_t events : {1, 70}) model->infer(events, x.data());
  static std::size_t opened = 0;
  if (++opened == 100) std::printf("100 files opened for output '%s'\n", Session::outputs()[0].name.c_str());
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const int descriptor = memfd_create("weights", 0);
  const std::string file = with_right_checksum({data, size}), path = "/proc/self/fd/" + std::to_string(descriptor);
  if (ftruncate(descriptor, 0) != 0 || pwrite(descriptor, file.data(), file.size(), 0) < 0) std::abort();
  const std::vector<char> bytes(file.begin(), file.end());  // With no room after them.
  open_and_call<sofie::forest::Session>(path, bytes);
  open_and_call<sofie::network::Session>(path, bytes);
  return 0;
}

extern "C" std::size_t LLVMFuzzerMutate(char* data, std::size_t size, std::size_t most);

// Few changes at random leave the header true. With KEEP_HEADER set, only the tensors' bytes change.
extern "C" std::size_t LLVMFuzzerCustomMutator(char* data, std::size_t size, std::size_t most, unsigned) {
  if (!std::getenv("KEEP_HEADER")) return LLVMFuzzerMutate(data, size, most);
  std::uint64_t header;
  std::memcpy(&header, data, sizeof header);
  const std::size_t start = sizeof header + header;
  LLVMFuzzerMutate(data + start, size - start, size - start);
  return size;
}
