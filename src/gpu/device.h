#pragma once

// What the GPU back end asks of a driver. OpenCL and CUDA each implement it, and nothing else knows them.

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "core/memory/memory_space.h"

namespace tensorgraft::gpu {

/// A program with one kernel, in the C that kernels/prelude.cl defines.
struct KernelSource {
  std::string name;  ///< Of the kernel's function, which has C linkage.
  std::string text;
};

/// A compiled kernel. Each driver derives its own.
class Kernel {
 public:
  virtual ~Kernel() = default;
};

struct Argument {
  enum class Kind { kAddress, kInt32, kInt64, kFloat32 };

  Kind kind;
  /// The value, in the low bytes. An address is never null.
  uint64_t bits;
};

/// For each of `batch` matrices: out = scale * a * b + bias + addend, summed in float32. `a` is
/// [rows, depth] and `b` is [depth, columns]. The others are float32, and `out` overlaps none of them.
struct LibraryProduct {
  /// In elements. `row` or `column` is 1, and the other is no less than the length of what it steps over.
  struct Strides {
    int64_t batch;
    int64_t row;
    int64_t column;
  };

  /// Addresses are aligned to their elements, and perhaps no further.
  struct Operands {
    const std::byte* a;
    const std::byte* b;
    const std::byte* bias;    ///< [columns], or null.
    const std::byte* addend;  ///< Lies as `out` does, or is null.
    std::byte* out;
  };

  using Run = std::function<void(const Operands&)>;

  DType dtype;       ///< Of `a` and `b`: float32, float16 or bfloat16.
  bool allows_tf32;  ///< Whether float32 operands may be rounded.
  int64_t batch, rows, columns, depth;
  Strides a, b, out;  ///< The column stride of `out` is 1.
  float scale;
  bool has_bias;
  bool has_addend;
};

/// One GPU, with one queue that all threads share. It is opened once and lives as long as the process.
class Device : public MemorySpace {
 public:
  struct Facts {
    std::string name;  ///< As `SessionOptions::device` has it, with its number: "cuda:0".
    std::string model;
    size_t memory_bytes = 0;
    int units = 1;  ///< How many groups of threads it takes to occupy every multiprocessor.
    bool has_float16_tensor_cores = false;
    bool has_bfloat16_tensor_cores = false;
    /// Whatever, besides a kernel's source, decides its binary: the compiler's version, options and target.
    std::string compiler;
  };

  /// What the driver has been asked for since the process began. The drivers count all but `allocations`
  /// and `compilations`. A replay is one launch.
  struct Counts {
    std::atomic<int64_t> launches, uploads, downloads, allocations, waits, compilations;
  };

  explicit Device(Facts facts);

  const Facts& facts() const { return facts_; }
  Counts& counts() const { return counts_; }

  /// Small blocks are kept for the next caller, so a run that repeats asks the driver for none.
  std::shared_ptr<std::byte> allocate(size_t bytes) const final;
  /// Exactly that much, which goes straight back to the driver.
  std::shared_ptr<std::byte> allocate_arena(size_t bytes) const final;
  Copy plan_copy(DType dtype, IntSpan shape, IntSpan from_strides, IntSpan to_strides) const final;

  /// From memory, from the cache on disk, or else from the compiler. It lives as long as the device.
  const Kernel& kernel(const KernelSource& source) const;
  /// Queues `groups` groups of `threads` threads.
  virtual void launch(const Kernel& kernel, int64_t groups, int threads,
                      std::span<const Argument> arguments) const = 0;
  /// The vendor's library for a large product, or null to leave it to our own kernel.
  virtual LibraryProduct::Run plan_product(const LibraryProduct& /*product*/) const { return nullptr; }

  /// No driver survives a fork. In a child this throws, so each call into a driver begins with it.
  void check_process() const;
  bool is_in_forked_child() const;

 protected:
  /// Null if the device has too little memory. The address is a multiple of 256.
  virtual std::byte* reserve(size_t bytes) const = 0;
  /// Work that is queued on the memory must come to no harm. It is not called in a forked child.
  virtual void release(std::byte* address) const noexcept = 0;
  /// Throws with the compiler's log if that fails.
  virtual std::string compile(const KernelSource& source) const = 0;
  /// Throws if the driver refuses the binary. One from the cache is then compiled again.
  virtual std::unique_ptr<Kernel> load(const std::string& name, const std::string& binary) const = 0;

 private:
  std::byte* reserve_or_fail(size_t bytes) const;

  Facts facts_;
  int process_;
  mutable Counts counts_{};
  mutable std::mutex kernels_mutex_;
  mutable std::unordered_map<std::string, std::unique_ptr<Kernel>> kernels_;
  mutable std::mutex spare_mutex_;
  mutable std::multimap<size_t, std::byte*> spare_;
  mutable size_t spare_bytes_ = 0;
};

/// The devices of one kind. Each function throws an Error that says what is missing and how to get it.
struct Driver {
  /// At least 1.
  int (*count)();
  /// The same object at each call.
  const Device& (*open)(int number);
};

Driver opencl_driver();
Driver cuda_driver();

}  // namespace tensorgraft::gpu
