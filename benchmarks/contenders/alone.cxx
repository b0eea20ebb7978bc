// alone CONTENDER.so FILE INPUTS CALLS: runs one contender, and prints its peak memory in KiB. It also suits a
// profiler.
#include <dlfcn.h>

#include <cstdio>
#include <fstream>
#include <string>

int main(int, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  const auto open = reinterpret_cast<void* (*)(const char*, const char*)>(dlsym(library, "race_open"));
  const auto time = reinterpret_cast<double (*)(void*, std::size_t, std::size_t)>(dlsym(library, "race_time"));
  void* contender = open ? open(arguments[2], arguments[3]) : nullptr;
  if (!contender) return 1;
  time(contender, 0, std::stoul(arguments[4]));

  // Not getrusage, whose peak starts at that of the parent, which is larger than a small model.
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  status >> word;
  std::puts(word.c_str());
}
