// A generated model with one output, through infer_into(). ARGUMENTS are those of its infer(), in terms of the inputs
// x.
#include "contender.hxx"
#include "model.hxx"

namespace {

struct Into : race::Contender {
  explicit Into(std::vector<race::Inputs>& calls) : calls(calls) {
    race::Inputs& x = calls[0];
    y = model.infer(ARGUMENTS);
  }

  void run(std::size_t call) override {
    race::Inputs& x = calls[call];
    model.infer_into(ARGUMENTS, y.data());
  }
  race::Outputs outputs(std::size_t call) override { return run(call), race::Outputs{{y.begin(), y.end()}}; }

  const sofie::model::Session model;
  std::vector<race::Inputs>& calls;
  std::vector<float> y;
};

}  // namespace

race::Contender* race::make(const char*, std::vector<Inputs>& calls) { return new Into(calls); }
