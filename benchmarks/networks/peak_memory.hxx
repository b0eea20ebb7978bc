#pragma once

#include <cstdio>
#include <fstream>
#include <string>

// In kibibytes. Not getrusage, whose peak starts at that of the parent, which is larger than a small model.
inline void print_peak_memory() {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != "VmHWM:") continue;
  status >> word;
  std::puts(word.c_str());
}
