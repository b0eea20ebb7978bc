// ONNX Runtime at its quickest: one thread, every optimisation on, and input and output tensors made beforehand.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <string>
#include <utility>
#include <vector>

#include "tensors.hxx"

namespace race {

class Peer {
 public:
  // Makes the first call, which allocates the outputs.
  Peer(const char* path, Tensors inputs) : session_(environment_, path, one_thread()), inputs_(std::move(inputs)) {
    for (const std::string& name : input_names_) input_keys_.push_back(name.c_str());
    for (const std::string& name : output_names_) output_keys_.push_back(name.c_str());
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtDeviceAllocator, OrtMemTypeDefault);
    for (auto& [shape, values] : inputs_) {
      input_values_.push_back(
          Ort::Value::CreateTensor(memory, values.data(), values.size(), shape.data(), shape.size()));
    }
    output_values_.resize(output_keys_.size());
    run();
  }

  void run() {
    session_.Run(run_options_, input_keys_.data(), input_values_.data(), input_keys_.size(), output_keys_.data(),
                 output_values_.data(), output_keys_.size());
  }

  float* input(std::size_t index) { return inputs_[index].values.data(); }

  std::size_t output_count() const { return output_values_.size(); }

  std::vector<float> output(std::size_t index) const {
    const float* values = output_values_[index].GetTensorData<float>();
    return {values, values + output_values_[index].GetTensorTypeAndShapeInfo().GetElementCount()};
  }

 private:
  static Ort::SessionOptions one_thread() {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    return options;
  }

  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session_;
  Ort::RunOptions run_options_;
  Tensors inputs_;
  std::vector<std::string> input_names_ = session_.GetInputNames(), output_names_ = session_.GetOutputNames();
  std::vector<const char*> input_keys_, output_keys_;
  std::vector<Ort::Value> input_values_, output_values_;
};

}  // namespace race
