// cpu_alone INPUTS CALLS: runs only the cpu back end, and prints its peak memory. It also suits a profiler.
#include "call.hxx"
#include "cpu.hxx"
#include "peak_memory.hxx"

int main(int, char** arguments) {
  const race::Tensors x = race::read_tensors(arguments[1]);
  const sofie::cpu::Session model;
  for (int calls = std::stoi(arguments[2]); calls > 0; --calls) infer(model, x);
  print_peak_memory();
}
