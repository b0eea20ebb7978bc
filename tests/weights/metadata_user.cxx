// Prints what each weights file gives through every door: its metadata in hexadecimal, and a result.
// It follows the source of a model `net`.
#include <fstream>
#include <iterator>

using sofie::net::Session;

static std::string hexadecimal(const std::string& text) {
  std::string digits;
  for (const unsigned char c : text) digits += "0123456789abcdef"[c / 16], digits += "0123456789abcdef"[c % 16];
  return digits;
}

static std::string described(const Session& session) {
  const float x[] = {1, -2, 3, -4, 5, -6};
  std::string line = std::to_string(session.infer(x)[0]);
  for (const std::string& key : session.metadata_keys()) {
    line += " " + hexadecimal(key) + "=" + hexadecimal(session.metadata(key));
  }
  return line;
}

// From an odd address, and gone before the Session is used.
static Session from_memory(const char* path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> bytes(1);
  bytes.insert(bytes.end(), std::istreambuf_iterator<char>(file), {});
  const std::vector<char> exact(bytes);
  return Session::from_bytes(exact.data() + 1, exact.size() - 1);
}

int main(int count, char** words) {
  const std::string mode = words[1];
  for (int i = 2; i < count; ++i) {
    try {
      if (mode == "file") std::puts(described(Session(words[i])).c_str());
      if (mode == "memory") std::puts(described(from_memory(words[i])).c_str());
      if (mode == "null") Session::from_bytes(nullptr, std::stoul(words[i]));
      if (mode == "key") std::puts(Session(words[2]).metadata("absent").c_str());
    } catch (const std::out_of_range& error) {
      std::printf("out of range: %s\n", error.what());
    } catch (const std::runtime_error& error) {
      std::printf("refused %s\n", error.what());
    }
  }
}
