// A generated model. ARGUMENTS are those of its infer(), in terms of the inputs x.
#include "contender.hxx"
#include "model.hxx"

namespace {

struct Ours : race::Contender {
  Ours(const char* weights, std::vector<race::Inputs>& calls) : model(weights), calls(calls) {}

  auto infer(race::Inputs& x) const { return model.infer(ARGUMENTS); }
  void run(std::size_t call) override { infer(calls[call]); }
  race::Outputs outputs(std::size_t call) override {
    race::Outputs copies;
    for (const auto& y : std::vector<std::vector<float>>{infer(calls[call])}) copies.emplace_back(y.begin(), y.end());
    return copies;
  }

  const sofie::model::Session model;
  std::vector<race::Inputs>& calls;
};

}  // namespace

race::Contender* race::make(const char* file, std::vector<Inputs>& calls) { return new Ours(file, calls); }
