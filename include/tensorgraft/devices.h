#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "tensorgraft/tensor.h"

namespace tensorgraft {

namespace gpu {
class Device;
}

struct DeviceInfo {
  /// As `SessionOptions::device` takes it, such as "cuda:0". If a kind has no device at all, just "cuda".
  std::string name;
  std::string model;
  size_t memory_bytes = 0;
  /// Why it cannot be used, and the remedy. Empty if it can.
  std::string problem;

  bool is_usable() const { return problem.empty(); }
};

/// The CPU, and then each GPU. This starts the GPUs' drivers, which cannot be used after a fork.
std::vector<DeviceInfo> devices();

/// A dense, row-major array in a GPU's memory. Copies share their elements.
///
/// On CUDA, whatever reads or writes it here comes after the work that the default stream has been given.
class DeviceTensor {
 public:
  /// Uploads a copy. Strings cannot be.
  DeviceTensor(const Tensor& tensor, const std::string& device);

  /// A tensor over the caller's memory on a CUDA device. `owner`, if given, is held for as long as any copy
  /// of the tensor lives. If `strides`, in elements, are given and not row-major, the elements are copied.
  static DeviceTensor borrow(const std::string& device, DType dtype, Shape shape, const void* address,
                             std::shared_ptr<const void> owner = {},
                             const std::vector<int64_t>& strides = {});

  /// With its number: "cuda:0".
  const std::string& device() const;
  DType dtype() const { return elements_.dtype(); }
  const Shape& shape() const { return elements_.shape(); }
  /// A pointer for CUDA's kernels. On OpenCL it means nothing to other libraries.
  void* address() const { return const_cast<std::byte*>(elements_.bytes()); }

  Tensor to_host() const;
  DeviceTensor clone() const;
  /// Overwrites the elements with those of a tensor of the same type and shape, and waits for that.
  void copy_from(const Tensor& source);
  void copy_from(const DeviceTensor& source);

  /// Lets a CUDA stream use the elements for as long as the result lives. The stream is a `cudaStream_t`. It
  /// waits for our work so far, and the memory is not used again until it has done what it was given
  /// meanwhile.
  std::shared_ptr<const void> lend_to(uintptr_t stream) const;

 private:
  friend class PlacedRun;

  DeviceTensor(const gpu::Device& device, Tensor elements)
      : device_(&device), elements_(std::move(elements)) {}

  const gpu::Device* device_;
  Tensor elements_;  ///< Its address is the device's.
};

/// The `cudaStream_t` on which a CUDA device does all of TensorGraft's work. Make it wait for a stream of
/// yours that is still writing a feed.
uintptr_t cuda_stream(const std::string& device);

/// Returns once a GPU has finished. On CUDA that takes in the work of every library.
void synchronize(const std::string& device);

}  // namespace tensorgraft
