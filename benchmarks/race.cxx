// race MODEL.onnx INPUTS warm|flushed ROUNDS SECONDS: times a network's back ends and ONNX Runtime, and prints
// "isa,contender,nanoseconds".
#include "race.hxx"

#include "call.hxx"
#include "cpu.hxx"
#ifdef WITH_BLAS
#include "blas.hxx"
#endif

int main(int, char** arguments) try {
  const race::Tensors x = race::read_tensors(arguments[2]);
  race::Peer peer(arguments[1], x);

  std::vector<race::Contender> contenders;
  const auto enter = [&](const char* name, const auto& model) {
    race::compare(name, infer(model, x), peer);
    contenders.push_back({name, [model, &x] { infer(model, x); }});
  };
  const sofie::cpu::Session cpu;
  enter("cpu", cpu);
#ifdef WITH_BLAS
  enter("blas", sofie::blas::Session());
#endif
  contenders.push_back({"onnxruntime", [&] { peer.run(); }});

  const bool flushed = arguments[3] == std::string("flushed");
  const auto times = race::take_turns(contenders, flushed, std::stoul(arguments[4]), std::stod(arguments[5]));
  for (std::size_t i = 0; i < times.size(); ++i) std::printf("%s,%s,%.1f\n", cpu.isa(), contenders[i].name, times[i]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
