// Follows a model's plug-in and the harness's common.hxx. Makes the calls listed in argv[1], and writes their results
// to argv[2]. argv[3], if given, is a weights file.
// Every tensor has a heap block of exactly its size, so that AddressSanitizer sees any overrun.
// With TRAPS, a floating-point exception that experiments trap ends the program.
#include <cfenv>

int main(int, char** argv) try {
  sofie_harness::Data data;
  std::FILE* const in = std::fopen(argv[1], "rb");
  for (char block[4096]; const std::size_t size = std::fread(block, 1, sizeof block, in);) data.append({block, size});
  std::fclose(in);
  std::FILE* const out = std::fopen(argv[2], "wb");
  const auto write = [&](const auto& values) {
    if (!values.empty()) std::fwrite(values.data(), sizeof values[0], values.size(), out);
  };
#ifdef TRAPS
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
#endif
  const sofie_harness::Model model(sofie_plugin(), argv[3]);
  std::fprintf(out, "%s\n", model.isa(model.session));
  for (std::size_t calls = data.count(); calls > 0; --calls) {
    sofie_harness::Call call(model, data.counts(model.size_count));
    const auto inputs = data.arrays(model.input_count);
    call.run(sofie_harness::addresses(inputs).data());
    for (std::size_t output = 0; output < model.output_count; ++output) {
      write(sofie_harness::Counts{call.shape(output).size()});
      write(call.shape(output));
      write(call.values(output));
    }
  }
  return std::fclose(out);
} catch (const std::exception& error) {
  std::puts(error.what());
  return 1;
}
