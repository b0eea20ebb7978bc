// A call of a model, with its names bound and its memory kept from one run to the next.
#pragma once

#include <algorithm>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <optional>

#include "sofie/any/binding.hxx"
#include "sofie/any/outputs.hxx"

namespace sofie {
class AnySession;
}

namespace sofie_any {

using Seed = std::optional<std::uint64_t>;

// It serves one thread at a time, and keeps its model loaded.
class Call {
 public:
  // The inputs in the order of the names that were bound. Once it has seen the largest, it allocates nothing.
  const Outputs& run(std::initializer_list<Argument> inputs, Seed seed = {}) {
    return state_->run(inputs.begin(), inputs.size(), seed, &state_->workspace);
  }
  const Outputs& run(const std::vector<Argument>& inputs, Seed seed = {}) {
    return state_->run(inputs.data(), inputs.size(), seed, &state_->workspace);
  }

  // Those of the last run. Each stays at its address, so it can be looked up once, even before the first.
  const Outputs& outputs() const { return state_->outputs; }

 private:
  friend class sofie::AnySession;

  struct State {
    const std::shared_ptr<const Model> model;  // First, since its code frees some of the rest.
    Binding binding;
    Outputs outputs;
    std::vector<sofie_shape> shapes;
    std::vector<void*> addresses;
    std::vector<std::pair<std::size_t, sofie_array>> growing;  // the outputs whose size depends on the data
    std::vector<std::vector<unsigned char>> copies;            // of the inputs that lie in an output
    Workspace workspace;

    State(std::shared_ptr<const Model> shared, const std::vector<std::string>& names)
        : model(std::move(shared)), binding(*model, names), shapes(model->outputs.size()), addresses(shapes.size()) {
      outputs.all_.reserve(shapes.size());
      for (std::size_t number = 0; number < shapes.size(); ++number) {
        const sofie_tensor& tensor = model->code.descriptor->outputs[number];
        outputs.all_.push_back(Output(tensor));
        if (std::count(tensor.extents, tensor.extents + tensor.rank, SOFIE_FROM_DATA)) growing.push_back({number, {}});
      }
    }
    State(const State&) = delete;
    ~State() {
      for (auto& [number, array] : growing) {
        if (array.release) array.release(&array);
      }
    }

    template <class Given>
    Outputs& run(const Given* given, std::size_t count, const Seed& seed, sofie_workspace* scratch) {
      prepare(given, count, seed);
      const sofie_descriptor& descriptor = *model->code.descriptor;
      sofie_run* const infer = binding.has_doubles ? descriptor.run_doubles : descriptor.run;
      model->code.check(infer(model->session(), scratch, binding.sizes.data(), binding.addresses.data(),
                              addresses.data(), seed.value_or(0)));
      return collected();
    }

    template <class Given>
    void prepare(const Given* given, std::size_t count, const Seed& seed) {
      // A default would give every event the same noise.
      if (!seed && model->code.descriptor->is_random) {
        binding.refuse("it draws random numbers. Give run a seed after the inputs.");
      }
      binding.take(given, count);
      for (const void*& input : binding.addresses) {
        for (const Output& output : outputs.all_) {
          if (place_in(output, input) < output.memory_.size()) input = set_aside(output, input);
        }
      }
      if (binding.has_new_sizes) make_room();
    }

    static std::size_t place_in(const Output& output, const void* address) {
      return reinterpret_cast<std::uintptr_t>(address) - reinterpret_cast<std::uintptr_t>(output.bytes());
    }

    // A recurrent model's state is often the last run's output, which this run will overwrite or move.
    [[gnu::noinline]] const void* set_aside(const Output& output, const void* const& input) {
      copies.resize(binding.addresses.size());
      std::vector<unsigned char>& copy = copies[static_cast<std::size_t>(&input - binding.addresses.data())];
      copy = output.memory_;
      return copy.data() + place_in(output, input);
    }

    Outputs& collected() {
      for (const auto& [number, array] : growing) {
        Output& output = outputs.all_[number];
        void* const to = output.resize(array.shape);
        if (output.size() != 0) std::memcpy(to, array.data, output.size_in_bytes());
      }
      return outputs;
    }

    void make_room() {
      model->code.check(model->code.descriptor->output_shapes(binding.sizes.data(), shapes.data()));
      for (std::size_t number = 0; number < addresses.size(); ++number) {
        addresses[number] = outputs.all_[number].resize(shapes[number]);
      }
      for (auto& [number, array] : growing) addresses[number] = &array;
      binding.has_new_sizes = false;
    }
  };

  Call(std::shared_ptr<const Model> model, const std::vector<std::string>& names)
      : state_(new State(std::move(model), names)) {}

  std::unique_ptr<State> state_;
};

}  // namespace sofie_any
