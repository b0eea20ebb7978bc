// Gives a number for each jet, from any model that names its features. Each thread has its own.
#pragma once

#include <sstream>
#include <vector>

#include "conditions.hxx"
#include "jets.hxx"

class Scorer {
 public:
  // A wrong name of an input, an output or a feature is found here, before the first event.
  explicit Scorer(const OpenModel& model)
      : call_(model.session.bind({model.entry->input})), scores_(call_.outputs()[model.entry->output]) {
    for (const std::string& name : feature_names(model.session)) features_.push_back(feature_called(name));
  }

  // The numbers last until the next call.
  const float* operator()(const std::vector<Jet>& jets) {
    rows_.clear();
    for (const Jet& jet : jets) {
      for (const Feature feature : features_) rows_.push_back(jet.*feature);
    }
    call_.run({{rows_, {jets.size(), features_.size()}}});
    if (scores_.size() != jets.size()) throw std::runtime_error(scores_.name() + " is not one number for each jet.");
    return scores_.data<float>();
  }

 private:
  // A forest's file names them. Our networks list them in their metadata, which comes with each set of weights.
  static std::vector<std::string> feature_names(const sofie::AnySession& session) {
    std::vector<std::string> names = session.feature_names();
    if (!names.empty()) return names;
    std::istringstream words(session.metadata("features"));
    for (std::string name; words >> name;) names.push_back(name);
    return names;
  }

  sofie::AnySession::Call call_;
  const sofie::AnySession::Output& scores_;
  std::vector<Feature> features_;
  std::vector<float> rows_;
};
