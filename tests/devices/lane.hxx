// A framework's own queue or stream.
#pragma once

#include <vector>

#ifdef __CUDACC__
struct Lane {
  cudaStream_t queue;
  Lane() { cudaStreamCreate(&queue); }
  void* allocate(std::size_t bytes) {
    void* memory;
    cudaMalloc(&memory, bytes);
    return memory;
  }
  void copy(void* to, const void* from, std::size_t bytes) {
    cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, queue);
    cudaStreamSynchronize(queue);
  }
};
#else
#include <sycl/sycl.hpp>

struct Lane {
  sycl::queue queue{sycl::property::queue::in_order()};
  void* allocate(std::size_t bytes) { return sycl::malloc_device(bytes, queue); }
  void copy(void* to, const void* from, std::size_t bytes) { queue.memcpy(to, from, bytes).wait(); }
};
#endif

template <class T>
static T* upload(Lane& lane, const std::vector<T>& values) {
  void* const memory = lane.allocate(values.size() * sizeof(T));
  lane.copy(memory, values.data(), values.size() * sizeof(T));
  return static_cast<T*>(memory);
}

static std::vector<float> download(Lane& lane, const float* data, std::size_t count) {
  std::vector<float> values(count);
  lane.copy(values.data(), data, count * sizeof(float));
  return values;
}
