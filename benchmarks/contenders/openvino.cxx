// OpenVINO on one thread, reading its inputs in place. Left to itself, it would compute in bfloat16.
#include <openvino/runtime/core.hpp>

#include "contender.hxx"

namespace {

race::Type type_of(ov::element::Type type) {
  if (type == ov::element::f32) return race::Type::float32;
  if (type == ov::element::i64) return race::Type::int64;
  throw std::invalid_argument("An output is " + type.get_type_name() + ". Add that type to openvino.cxx.");
}

class OpenVino : public race::Contender {
 public:
  OpenVino(const char* path, std::vector<race::Inputs>& calls)
      : model_(core_.compile_model(std::string(path), "CPU", ov::inference_num_threads(1), ov::num_streams(1),
                                   ov::hint::inference_precision(ov::element::f32))),
        calls_(calls) {}

  void run(std::size_t call) override {
    if (call != bound_) bind(call);
    request_.infer();
  }

  race::Outputs outputs(std::size_t call) override {
    run(call);
    race::Outputs copies;
    for (std::size_t i = 0; i < model_.outputs().size(); ++i) {
      ov::Tensor y = request_.get_output_tensor(i);
      copies.push_back(race::as_doubles(type_of(y.get_element_type()), y.data(), y.get_size()));
    }
    return copies;
  }

 private:
  void bind(std::size_t call) {
    for (std::size_t i = 0; i < calls_[call].size(); ++i) {
      race::Tensor& x = calls_[call][i];
      const ov::Shape shape(x.shape.begin(), x.shape.end());
      request_.set_input_tensor(i, ov::Tensor(model_.input(i).get_element_type(), shape, x.data<void>()));
    }
    bound_ = call;
  }

  ov::Core core_;
  ov::CompiledModel model_;
  ov::InferRequest request_ = model_.create_infer_request();
  std::vector<race::Inputs>& calls_;
  std::size_t bound_ = calls_.size();
};

}  // namespace

race::Contender* race::make(const char* file, std::vector<Inputs>& calls) { return new OpenVino(file, calls); }
