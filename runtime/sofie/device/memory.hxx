// Memory on a device: for weights, and for the tensors of a call.
#pragma once

#include "sofie/core/checks.hxx"
#include "sofie/core/memory.hxx"

namespace sofie_runtime {
namespace {
namespace device {

class Allocation {
 public:
  Allocation() = default;
  Allocation(const Device& device, size_t bytes, bool on_host = false) : bytes_(bytes) {
    void* const data = device.allocate(larger(bytes, 1), on_host);
    if (!data) {
      raise<std::runtime_error>({device.name(), " is out of memory: it has no room for ", Decimal(bytes),
                                 " bytes. Use smaller batches, or another device."});
    }
    data_.reset(data, [device, on_host](void* memory) { device.free(memory, on_host); });
  }

  void* data() const { return data_.get(); }
  size_t bytes() const { return bytes_; }

 private:
  std::shared_ptr<void> data_;
  size_t bytes_ = 0;
};

// A kernel cannot throw. It fills in one of these, which lies in host memory, and goes on with a harmless value.
struct Fault {
  std::int64_t index;
  size_t extent;
  int happened;
};

// Stands for the place of a fault that is an integer division by zero.
constexpr const char* division = nullptr;

// All that one call at a time needs: a queue, and memory that grows to fit the largest call so far.
class Workspace {
 public:
  const Device device;
  Queue queue;

  explicit Workspace(const Device& on) : device(on), queue(on) {}
  explicit Workspace(const Queue::Native& given) : device(given), queue(given) {}
  ~Workspace() { abandon(); }

  // Each user has memory of its own. What it held is lost when it grows.
  template <class User>
  void* room(size_t bytes) {
    static char identity;
    Allocation& held = rooms_[&identity];
    if (!held.data() || held.bytes() < bytes) {
      queue.wait();
      if (!queue.release_memory()) retired_.push_back(held);
      held = {};
      held = Allocation(device, bytes);
    }
    return held.data();
  }

  // Either side may be on the host, and must then stay until finish().
  template <class T>
  void copy(T* to, const T* from, size_t count) {
    if (count > 0) queue.copy(to, from, count * sizeof(T));
  }

  // For a size or a branch that depends on data.
  template <class T>
  T read(const T* address) {
    T value;
    copy(&value, address, 1);
    finish();
    return value;
  }

  Fault* watch(const char* place) {
    for (const Watched& each : watched_) {
      if (each.place == place) return each.fault;
    }
    const size_t slot = watched_.size() % faults_in_a_block;
    if (slot == 0) fault_blocks_.emplace_back(device, faults_in_a_block * sizeof(Fault), /*on_host=*/true);
    return watched_.emplace_back(Watched{place, new (static_cast<Fault*>(fault_blocks_.back().data()) + slot) Fault{}})
        .fault;
  }

  bool is_watching() const { return !watched_.empty(); }

  // Waits, and throws for the earliest step that met a fault. Later ones may only follow from it.
  void finish() {
    queue.wait();
    for (const Watched& each : watched_) {
      if (!each.fault->happened) continue;
      if (each.place == division) divided_by_zero();
      out_of_range(each.fault->index, each.fault->extent, each.place);
    }
  }

  // If `call` throws, this lets go of the caller's memory, and gets ready for the next.
  template <class Call>
  void guarded(const Call& call) {
    try {
      call();
    } catch (...) {
      abandon();
      throw;
    }
  }

  void abandon() noexcept {
    try {
      queue.wait();
    } catch (const std::exception&) {  // One is on its way already, or no call is left to tell.
    }
    for (const Watched& each : watched_) *each.fault = {};
  }

 private:
  struct Watched {
    const char* place;
    Fault* fault;
  };
  static constexpr size_t faults_in_a_block = 128;

  std::map<const char*, Allocation> rooms_;
  std::vector<Allocation> retired_, fault_blocks_;
  std::vector<Watched> watched_;
};

template <class T>
class Array {
 public:
  Array() = default;
  Array(Workspace& work, size_t count) : memory_(work.device, count * sizeof(T)) {}

  operator T*() const { return static_cast<T*>(memory_.data()); }
  size_t size() const { return memory_.bytes() / sizeof(T); }

 private:
  Allocation memory_;
};

// Has `fill` write the elements on the host.
template <class T, class Fill>
void upload(Workspace& work, T* to, size_t count, const Fill& fill) {
  sofie_runtime::Array<T> on_host(count);
  fill(static_cast<T*>(on_host));
  work.copy<T>(to, on_host, count);
  work.finish();
}

template <class T>
sofie_runtime::Array<T> download(Workspace& work, const T* from, size_t count) {
  sofie_runtime::Array<T> on_host(count);
  work.copy<T>(on_host, from, count);
  work.finish();
  return on_host;
}

// The tensors that are needed only while the weights are loaded.
class Temporaries {
 public:
  Temporaries(Workspace& work, size_t count) : work_(work), slots_(count) {}
  ~Temporaries() {
    if (std::uncaught_exceptions()) work_.abandon();
  }

  template <class T>
  T* make(size_t slot, size_t count) {
    slots_[slot] = Allocation(work_.device, count * sizeof(T));
    return static_cast<T*>(slots_[slot].data());
  }
  void free(size_t slot) {
    work_.finish();
    slots_[slot] = {};
  }

 private:
  Workspace& work_;
  std::vector<Allocation> slots_;
};

// A user's room, divided into slots of so many floats.
template <size_t Slots, class User>
class Scratch {
 public:
  Scratch(Workspace& work, const size_t (&counts)[Slots]) {
    constexpr size_t alignment = 64;
    size_t total = 0;
    for (size_t slot = 0; slot < Slots; ++slot) {
      starts_[slot] = total;
      total += round_up(counts[slot], alignment);
    }
    data_ = static_cast<float*>(work.room<User>(total * sizeof(float)));
  }

  template <class T>
  T* as(size_t slot) const {
    return reinterpret_cast<T*>(data_ + starts_[slot]);
  }
  float* operator[](size_t slot) const { return data_ + starts_[slot]; }

 private:
  float* data_;
  size_t starts_[Slots];
};

// An output whose size depends on data, in the room of its number.
template <class T, size_t Output>
class Growing {
 public:
  explicit Growing(Workspace& work) : work_(work) {}

  void resize(size_t count) {
    data_ = static_cast<T*>(work_.room<Growing>(count * sizeof(T)));
    count_ = count;
  }
  T* data() const { return data_; }

  void copy_to(std::vector<T>& on_host) const {
    on_host.resize(count_);
    work_.copy(on_host.data(), data_, count_);
  }

 private:
  Workspace& work_;
  T* data_ = nullptr;
  size_t count_ = 0;
};

}  // namespace device
}  // namespace
}  // namespace sofie_runtime
