// Runs any built model by the names of its inputs. It is header-only. Before glibc 2.34, link with -ldl.
#pragma once

#ifndef __cpp_exceptions
#error "AnySession reports faults by exceptions. Without them, use the C interface in <sofie/plugin.h>."
#endif

#include "sofie/any/call.hxx"
#include "sofie/any/loading.hxx"

namespace sofie {

// Its calls are safe from many threads at once. Copies share the model, which goes when the last of them does.
class AnySession {
 public:
  using TensorInfo = sofie_any::TensorInfo;
  using Elements = sofie_any::Elements;  // a pointer, a container, or {pointer, bytes, type}
  using Shape = sofie_any::Shape;        // {n, 4}, or a container
  using Input = sofie_any::Input;        // {name, elements, shape}
  using Argument = sofie_any::Argument;  // {elements, shape}
  using Output = sofie_any::Output;
  using Outputs = sofie_any::Outputs;
  using Call = sofie_any::Call;

  // One without a model, to assign to later. Using it throws.
  AnySession() = default;
  explicit operator bool() const { return shared_ != nullptr; }

  // A plug-in, with the weights of a .safetensors file or, without a path, those that it was generated with.
  static AnySession open(const std::string& plugin_path, const std::string& weights_path = std::string()) {
    const sofie_any::Code code = sofie_any::load(plugin_path);
    if (weights_path.empty()) return opened(code, code.descriptor->open_beside, plugin_path.c_str());
    return opened(code, code.descriptor->open, weights_path.c_str());
  }
  // The same with a weights file that is in memory. It keeps no pointer to that.
  static AnySession from_bytes(const std::string& plugin_path, const void* weights, std::size_t size) {
    const sofie_any::Code code = sofie_any::load(plugin_path);
    return opened(code, code.descriptor->open_bytes, weights, size);
  }
  // A model that is linked into the program.
  template <class Session, class = decltype(Session::descriptor())>
  AnySession(const Session& session)
      : AnySession({nullptr, Session::descriptor(), Session::descriptor()->name},
                   std::shared_ptr<const void>(new Session(session))) {}

  // The same code with other weights. This session stays as it is.
  AnySession with_weights(const std::string& path) const {
    if (path.empty()) throw std::runtime_error(model()->code.place + ": the path of the new weights is empty.");
    return opened(model()->code, descriptor().open, path.c_str());
  }
  AnySession with_weights(const void* data, std::size_t size) const {
    return opened(model()->code, descriptor().open_bytes, data, size);
  }

  // Checks the inputs' names, types and shapes. Only a model that draws random numbers needs a seed.
  Outputs run(std::initializer_list<Input> inputs, sofie_any::Seed seed = {}) const {
    return run_once(inputs.begin(), inputs.size(), seed);
  }
  Outputs run(const std::vector<Input>& inputs, sofie_any::Seed seed = {}) const {
    return run_once(inputs.data(), inputs.size(), seed);
  }

  // What `run` gives for each item, but sooner, as large layers take several at once. Item k has the seed `seed + k`.
  std::vector<Outputs> run_each(const std::vector<std::vector<Input>>& items, sofie_any::Seed seed = {}) const {
    std::vector<Outputs> results;
    if (descriptor().run_doubles) {  // Only `run` takes doubles, and a forest has no such layers.
      for (const auto& inputs : items) results.push_back(run(inputs));
      return results;
    }
    std::vector<Call> calls;
    std::vector<std::size_t> sizes;
    std::vector<const void*> inputs;
    std::vector<void*> outputs;
    for (const std::vector<Input>& item : items) {
      Call::State& call = *calls.emplace_back(bind(names_of(item.data(), item.size()))).state_;
      call.prepare(item.data(), item.size(), seed);
      sizes.insert(sizes.end(), call.binding.sizes.begin(), call.binding.sizes.end());
      inputs.insert(inputs.end(), call.binding.addresses.begin(), call.binding.addresses.end());
      outputs.insert(outputs.end(), call.addresses.begin(), call.addresses.end());
    }
    model()->workspaces.lend([&](sofie_workspace* scratch) {
      model()->code.check(descriptor().run_each(model()->session(), scratch, items.size(), sizes.data(), inputs.data(),
                                                outputs.data(), seed.value_or(0)));
    });
    for (Call& call : calls) results.push_back(std::move(call.state_->collected()));
    return results;
  }

  // For many calls: the names of all inputs, in the order in which the caller will give them.
  template <class Names>
  Call bind(const Names& input_names) const {
    return {model(), std::vector<std::string>(std::begin(input_names), std::end(input_names))};
  }
  Call bind(std::initializer_list<std::string_view> input_names) const { return bind<>(input_names); }

  const std::vector<TensorInfo>& inputs() const { return model()->inputs; }
  const std::vector<TensorInfo>& outputs() const { return model()->outputs; }
  // The columns of a forest's input, if its file names them.
  std::vector<std::string> feature_names() const {
    return {descriptor().feature_names, descriptor().feature_names + descriptor().feature_count};
  }

  // The text that came with the weights under this key.
  std::string metadata(std::string_view key) const {
    std::size_t count;
    const sofie_property* const all = descriptor().metadata(model()->session(), &count);
    for (const sofie_property* each = all; each != all + count; ++each) {
      if (key == std::string_view(each->key, each->key_length)) return {each->value, each->value_length};
    }
    const std::vector<std::string> keys = metadata_keys();
    const std::string known = sofie_any::listed(count, [&](std::size_t k) { return sofie_any::in_quotes(keys[k]); });
    throw std::out_of_range(model()->code.place + ": its weights have no metadata " + sofie_any::in_quotes(key) +
                            ". They have " + (count ? known : "none") + ".");
  }
  std::vector<std::string> metadata_keys() const {
    std::size_t count;
    const sofie_property* const all = descriptor().metadata(model()->session(), &count);
    std::vector<std::string> keys;
    for (const sofie_property* each = all; each != all + count; ++each) keys.emplace_back(each->key, each->key_length);
    return keys;
  }

  // The model's C++ namespace, such as "sofie::tagger".
  std::string name() const { return descriptor().name; }
  // The instruction set in use, such as "avx2", or the name of the device.
  std::string isa() const { return descriptor().isa(model()->session()); }
  bool is_random() const { return descriptor().is_random != 0; }

 private:
  AnySession(const sofie_any::Code& code, std::shared_ptr<const void> weights)
      : shared_(new sofie_any::Model{code, std::move(weights)}) {}

  const std::shared_ptr<const sofie_any::Model>& model() const {
    if (!shared_) throw std::logic_error("This AnySession has no model. Assign it one from AnySession::open.");
    return shared_;
  }

  template <class Open, class... Source>
  static AnySession opened(const sofie_any::Code& code, Open open_session, Source... source) {
    sofie_session* session;
    code.check(open_session(source..., &session));
    return {code, std::shared_ptr<sofie_session>(session, code.descriptor->close)};
  }

  const sofie_descriptor& descriptor() const { return *model()->code.descriptor; }

  static std::vector<std::string> names_of(const Input* inputs, std::size_t count) {
    std::vector<std::string> names(count);
    for (std::size_t number = 0; number < count; ++number) names[number] = inputs[number].name;
    return names;
  }

  Outputs run_once(const Input* inputs, std::size_t count, const sofie_any::Seed& seed) const {
    Call::State call(model(), names_of(inputs, count));
    model()->workspaces.lend([&](sofie_workspace* scratch) { call.run(inputs, count, seed, scratch); });
    return std::move(call.outputs);
  }

  std::shared_ptr<const sofie_any::Model> shared_;
};

}  // namespace sofie
