// Calls described.cxx's model with tensors of any type. Like the peers, it writes into outputs made beforehand.
#include <sofie/model.h>

#include <stdexcept>
#include <type_traits>

#include "contender.hxx"

const sofie_descriptor* described_model();

namespace {

// The checkout that --against names may have no workspaces.
template <class Run, class... Arguments>
sofie_error* call_run(Run run, const sofie_session* session, Arguments... arguments) {
  if constexpr (std::is_invocable_v<Run, const sofie_session*, Arguments...>) {
    return run(session, arguments...);
  } else {
    return run(session, nullptr, arguments...);
  }
}

class ThroughDescriptor : public race::Contender {
 public:
  explicit ThroughDescriptor(std::vector<race::Inputs>& calls) {
    check(model_.open(nullptr, &session_));
    for (std::size_t i = 0; i < model_.input_count; ++i) {
      for (std::size_t axis = 0; axis < model_.inputs[i].rank; ++axis) {
        const std::int64_t extent = model_.inputs[i].extents[axis];
        if (extent < 0) sizes_[SOFIE_SIZE(extent)] = calls[0][i].shape[axis];
      }
    }
    for (race::Inputs& inputs : calls) {
      for (race::Tensor& x : inputs) inputs_.push_back(x.bytes.data());
    }
    check(model_.output_shapes(sizes_.data(), shapes_.data()));
    for (std::size_t i = 0; i < model_.output_count; ++i) {
      rooms_[i].resize(elements(shapes_[i]) * model_.outputs[i].element_size);
      outputs_.push_back(grows(i) ? static_cast<void*>(&arrays_[i]) : rooms_[i].data());
    }
  }

  ~ThroughDescriptor() override {
    for (sofie_array& array : arrays_) {
      if (array.release) array.release(&array);
    }
    model_.close(session_);
  }

  void run(std::size_t call) override {
    check(call_run(model_.run, session_, sizes_.data(), &inputs_[call * model_.input_count], outputs_.data(), 0));
  }

  race::Outputs outputs(std::size_t call) override {
    run(call);
    race::Outputs copies;
    for (std::size_t i = 0; i < model_.output_count; ++i) {
      const void* values = grows(i) ? arrays_[i].data : rooms_[i].data();
      const std::size_t count = elements(grows(i) ? arrays_[i].shape : shapes_[i]);
      copies.push_back(race::as_doubles(race::type_called(model_.outputs[i].type), values, count));
    }
    return copies;
  }

 private:
  static void check(const sofie_error* error) {
    if (error) throw std::runtime_error(error->message);
  }

  static std::size_t elements(const sofie_shape& shape) {
    std::size_t count = 1;
    for (std::size_t axis = 0; axis < shape.rank; ++axis) count *= shape.extents[axis];
    return count;
  }

  bool grows(std::size_t output) const {
    for (std::int64_t extent : model_.outputs[output].extents) {
      if (extent == SOFIE_FROM_DATA) return true;
    }
    return false;
  }

  const sofie_descriptor& model_ = *described_model();
  sofie_session* session_ = nullptr;
  std::vector<std::size_t> sizes_ = std::vector<std::size_t>(model_.size_count);
  std::vector<sofie_shape> shapes_{model_.output_count};
  std::vector<sofie_array> arrays_{model_.output_count};
  std::vector<race::Bytes> rooms_{model_.output_count};
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

}  // namespace

race::Contender* race::make(const char*, std::vector<Inputs>& calls) { return new ThroughDescriptor(calls); }
