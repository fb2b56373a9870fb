#pragma once

#include <deque>
#include <vector>

#include "gpu/device.h"
#include "gpu/opencl/api.h"

namespace tensorgraft::gpu::opencl {

/// OpenCL 1.2 has no addresses, so ours are a buffer's number followed by an offset into it.
class OpenClDevice final : public Device {
 public:
  OpenClDevice(Handle device, int number);

  void upload(const std::byte* from, std::byte* to, size_t bytes) const override;
  void download(std::span<const Transfer> transfers) const override;
  void wait() const override;
  void launch(const Kernel& kernel, int64_t groups, int threads,
              std::span<const Argument> arguments) const override;

 private:
  struct Buffer {
    Handle memory;
    size_t bytes;
  };

  /// A copy of the host's bytes that is kept until the queue has read it.
  struct Staged {
    Handle event;
    std::vector<std::byte> bytes;
  };

  std::byte* reserve(size_t bytes) const override;
  void release(std::byte* address) const noexcept override;
  std::string compile(const KernelSource& source) const override;
  std::unique_ptr<Kernel> load(const std::string& name, const std::string& binary) const override;

  void build(Handle program) const;
  /// These two need `mutex_`.
  std::pair<Handle, size_t> resolve(uint64_t address) const;
  void forget_finished_uploads() const;

  Handle device_;
  Handle context_;
  Handle queue_;
  std::string options_;
  /// Also makes setting a kernel's arguments and queueing it one step.
  mutable std::mutex mutex_;
  mutable std::vector<Buffer> buffers_;
  mutable std::vector<size_t> free_numbers_;
  mutable size_t reserved_bytes_ = 0;
  mutable std::deque<Staged> staged_;
  mutable size_t staged_bytes_ = 0;
};

/// One of a device's properties that has a fixed size.
template <class T>
T property(Handle device, uint32_t which) {
  T value{};
  check(api().GetDeviceInfo(device, which, sizeof value, &value, nullptr), "describe a device");
  return value;
}

}  // namespace tensorgraft::gpu::opencl
