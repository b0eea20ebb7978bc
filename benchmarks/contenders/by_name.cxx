// A plug-in with one input, through AnySession: by a bound call if IS_BOUND, and otherwise by run().
#include <sofie/any_session.hxx>

#include "contender.hxx"

namespace {

struct ByName : race::Contender {
  ByName(const char* path, std::vector<race::Inputs>& calls) : model(sofie::AnySession::open(path)), calls(calls) {}

  void run(std::size_t call) override {
    race::Tensor& x = calls[call][0];
    if (IS_BOUND) {
      bound.run({{x.data(), x.shape}});
    } else {
      last = model.run({{name, x.data(), x.shape}});
    }
  }

  race::Outputs outputs(std::size_t call) override {
    run(call);
    race::Outputs copies;
    for (const auto& y : IS_BOUND ? bound.outputs() : last)
      copies.emplace_back(y.data<float>(), y.data<float>() + y.size());
    return copies;
  }

  const sofie::AnySession model;
  std::vector<race::Inputs>& calls;
  const std::string name = model.inputs()[0].name;
  sofie::AnySession::Call bound = model.bind({name});
  sofie::AnySession::Outputs last;
};

}  // namespace

race::Contender* race::make(const char* file, std::vector<Inputs>& calls) { return new ByName(file, calls); }
