// The metadata that a Session keeps after its weights file is closed.
#pragma once

#include "sofie/core/error.hxx"
#include "sofie/weights/contents.hxx"

namespace sofie_runtime {
namespace {

class Metadata {
 public:
  Metadata() = default;
  Metadata(const Metadata&) = delete;
  ~Metadata() { std::free(entries_); }

  void take_from(Contents& contents) {
    entries_ = contents.metadata, count_ = contents.metadata_count;
    contents.metadata = nullptr;
  }

  const sofie_property* entries(size_t* count) const {
    *count = count_;
    return entries_;
  }

  [[gnu::cold, gnu::noinline]] std::string value(const std::string& key) const {
    std::string known;
    for (const sofie_property* each = entries_; each != entries_ + count_; ++each) {
      if (each->key_length == key.size() && std::memcmp(each->key, key.data(), key.size()) == 0) {
        return joined({{each->value, each->value_length}});
      }
      known.append(each == entries_ ? "'" : ", '").append(each->key).append("'");
    }
    raise<std::out_of_range>({"The model has no metadata '", key.c_str(), "'. ",
                              count_ ? "Its keys are " : "Its weights file is too old to hold any", known, "."});
  }

  [[gnu::cold, gnu::noinline]] std::vector<std::string> keys() const {
    std::vector<std::string> found(count_);
    for (size_t i = 0; i < count_; ++i) found[i].append(entries_[i].key, entries_[i].key_length);
    return found;
  }

 private:
  sofie_property* entries_ = nullptr;
  size_t count_ = 0;
};

}  // namespace
}  // namespace sofie_runtime
