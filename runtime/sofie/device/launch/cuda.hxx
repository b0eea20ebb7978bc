// The launch layer for CUDA: one stream, with graphs for calls that repeat. device/launch/basics.hxx says what it
// provides.
#pragma once

#include <cuda_runtime.h>
#ifdef SOFIE_CUBLAS
#include <cublas_v2.h>
#endif

#if CUDART_VERSION < 12080
#error "The cuda back end needs CUDA 12.8 or later."
#endif

#define SOFIE_ON_DEVICE
#define SOFIE_ANYWHERE __host__ __device__
#define SOFIE_KERNEL __device__
#define SOFIE_MATH(name) ::name

// One text serves models that need a variable, a function or a comparison and models that do not.
#pragma nv_diag_suppress declared_but_not_referenced, set_but_not_used, unsigned_compare_with_zero, code_is_unreachable
#pragma nv_diag_suppress unrecognized_gcc_pragma, integer_sign_change

#include "sofie/device/launch/basics.hxx"

namespace sofie_runtime {
namespace {
namespace device {

inline void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  raise<std::runtime_error>({"CUDA cannot ", action, ": ", cudaGetErrorString(status), "."});
}

// Owns one of CUDA's handles. One that has outlived CUDA itself, as a global's may, is left alone.
template <class Handle, auto destroy>
struct Destroy {
  void operator()(Handle handle) const {
    if (int device; cudaGetDevice(&device) == cudaSuccess) destroy(handle);
  }
};
template <class Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<Handle, destroy>>;

// CUDA acts on the calling thread's current device, which the caller gets back.
class OnDevice {
 public:
  explicit OnDevice(int number) : number_(number) {
    check(cudaGetDevice(&previous_), "find the current device");
    if (previous_ != number_) check(cudaSetDevice(number_), "select the model's device");
  }
  OnDevice(const OnDevice&) = delete;
  ~OnDevice() {
    if (previous_ != number_ && cudaSetDevice(previous_) != cudaSuccess) cudaGetLastError();
  }

 private:
  int number_, previous_ = 0;
};

struct Thread {
  unsigned group, x, y;

  __device__ void barrier() const { __syncthreads(); }
};

template <class Shared, class Kernel>
__global__ void __launch_bounds__(group_size) run_kernel(const Kernel kernel) {
  __shared__ Shared shared;
  kernel(Thread{blockIdx.x, threadIdx.x, threadIdx.y}, shared);
}

class Device {
 public:
  explicit Device(cudaStream_t stream) { check(cudaStreamGetDevice(stream, &number_), "find the stream's device"); }

  static Device chosen() {
    const DeviceRequest request;
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess) request.fail("CUDA", cudaGetErrorString(status));
    if (request.is("cpu")) request.fail("CUDA", "it runs only on GPUs");
    Device device;
    check(cudaGetDevice(&device.number_), "find the current device");
    if (request.is_number()) device.number_ = request.number();
    if (device.number_ >= count)
      request.fail("CUDA", "they are numbered from 0, and there are " + std::to_string(count));
    return device;
  }

  std::string name() const {
    cudaDeviceProp properties;
    check(cudaGetDeviceProperties(&properties, number_), "describe the device");
    return std::string("cuda: ") + properties.name;
  }
  bool operator==(const Device& other) const { return number_ == other.number_; }

  // Null if there is no room. Kernels may write to host memory from here.
  void* allocate(size_t bytes, bool on_host) const {
    const OnDevice current(number_);
    void* memory = nullptr;
    const cudaError_t status = on_host ? cudaMallocHost(&memory, bytes) : cudaMalloc(&memory, bytes);
    if (status != cudaErrorMemoryAllocation) check(status, "allocate memory");
    if (status != cudaSuccess) cudaGetLastError();
    return status == cudaSuccess ? memory : nullptr;
  }
  void free(void* memory, bool on_host) const { on_host ? cudaFreeHost(memory) : cudaFree(memory); }

 private:
  friend class Queue;
  Device() = default;
  int number_ = 0;
};

class Queue {
 public:
  using Native = cudaStream_t;

  explicit Queue(const Device& device) : device_(device.number_) {
    const OnDevice current(device_);
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "make a stream");
    own_.reset(stream_);
  }

  explicit Queue(Native stream) : Queue(Device(stream)) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    if (!stream) stream = cudaStreamPerThread;
#endif
    if (stream == cudaStreamPerThread) {
      raise<std::invalid_argument>(
          {"The per-thread default stream is another in each thread. Give the model a stream that you have created."});
    }
    stream_ = stream;
  }

  void copy(void* to, const void* from, size_t bytes) {
    const OnDevice current(device_);
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copy a tensor");
  }

  void wait() {
    const OnDevice current(device_);
    ++waits_;
    check(cudaStreamSynchronize(stream_), "finish the model's kernels");
  }

  // Runs kernel(thread, shared). The threads of a group have one Shared between them.
  template <class Shared, class Kernel>
  void launch(unsigned groups, unsigned width, const Kernel& kernel) {
    const OnDevice current(device_);
    run_kernel<Shared><<<groups, dim3(width, group_size / width), 0, stream_>>>(kernel);
    check(cudaGetLastError(), "launch a kernel (check nvcc's -arch)");
  }

  // `steps` must depend on the arguments alone. Once it has run without waiting, it is recorded and replayed.
  template <class Steps>
  void repeatable(std::initializer_list<size_t> arguments, const Steps& steps) {
    const OnDevice current(device_);
    cudaStreamCaptureStatus callers_capture;
    check(cudaStreamIsCapturing(stream_, &callers_capture), "query the stream");
    in_callers_graph_ |= callers_capture != cudaStreamCaptureStatusNone;
    if (in_callers_graph_ || !uses_graphs_) return steps();

    key_.assign(arguments);
    if (const auto found = graphs_.find(key_); found != graphs_.end()) {
      if (!found->second) found->second = record(steps);
      if (found->second) return check(cudaGraphLaunch(found->second.get(), stream_), "replay a graph");
    }
    const size_t waits_before = waits_;
    steps();
    if (graphs_.size() == most_graphs) graphs_.clear();
    if (waits_ == waits_before) graphs_[key_];
  }

  // Drops the graphs that may point to old memory. False if the caller has made some too, so that it has to stay.
  bool release_memory() {
    graphs_.clear();
    return !in_callers_graph_;
  }

#ifdef SOFIE_CUBLAS
  static constexpr bool has_library = true;

  // Column-major, the library sees each matrix transposed: c' = b' * a'.
  void multiply(const ProductShape& shape, Matrices<const float> a, Matrices<const float> b, Matrices<float> c) {
    const OnDevice current(device_);
    if (!library_) {
      cublasHandle_t handle;
      check_library(cublasCreate(&handle));
      library_.reset(handle);
    }
    const float one = 1.0f, zero = 0.0f;
    check_library(cublasSetStream(library_.get(), stream_));
    check_library(cublasSgemmStridedBatched_64(library_.get(), CUBLAS_OP_N, CUBLAS_OP_N, shape.columns, shape.rows,
                                               shape.depth, &one, b.data, b.row_stride, b.matrix_stride, a.data,
                                               a.row_stride, a.matrix_stride, &zero, c.data, c.row_stride,
                                               c.matrix_stride, shape.matrices));
  }
#else
  static constexpr bool has_library = false;
#endif

 private:
  using Graph = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
  static constexpr size_t most_graphs = 64;

  // On our own stream, as others may be adding to a framework's, and the default one cannot be captured.
  // Null if it fails, as it does when another thread synchronises the device. Nothing has run, so the caller goes on
  // without a graph, and meets any error that is real.
  template <class Steps>
  Graph record(const Steps& steps) {
    check(cudaStreamBeginCapture(own_.get(), cudaStreamCaptureModeThreadLocal), "start a graph");
    const cudaStream_t given = std::exchange(stream_, own_.get());
    bool is_whole = true;
    try {
      steps();
    } catch (const std::exception&) {
      is_whole = false;
    }
    stream_ = given;
    cudaGraph_t captured = nullptr;
    cudaGraphExec_t graph = nullptr;
    is_whole &= cudaStreamEndCapture(own_.get(), &captured) == cudaSuccess;
    const Owned<cudaGraph_t, cudaGraphDestroy> owner(captured);
    if (is_whole && cudaGraphInstantiateWithFlags(&graph, captured, 0) == cudaSuccess) return Graph(graph);
    cudaGetLastError();
    return nullptr;
  }

  static bool graphs_are_allowed() {
    const char* const setting = std::getenv("SOFIE_CUDA_GRAPHS");
    return !setting || std::strcmp(setting, "0") != 0;
  }

  const bool uses_graphs_ = graphs_are_allowed();
  bool in_callers_graph_ = false;
  int device_;
  Owned<cudaStream_t, cudaStreamDestroy> own_;
  cudaStream_t stream_ = nullptr;
  size_t waits_ = 0;
  std::vector<size_t> key_;
  std::map<std::vector<size_t>, Graph> graphs_;  // Null for a call that has been seen once.

#ifdef SOFIE_CUBLAS
  static void check_library(cublasStatus_t status) {
    if (status != CUBLAS_STATUS_SUCCESS)
      raise<std::runtime_error>({"cuBLAS failed: ", cublasGetStatusString(status), "."});
  }

  Owned<cublasHandle_t, cublasDestroy> library_;
#endif
};

}  // namespace device
}  // namespace
}  // namespace sofie_runtime
