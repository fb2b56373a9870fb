#pragma once

#include "gpu/cuda/compiler.h"
#include "gpu/cuda/products.h"
#include "gpu/cuda/queue.h"
#include "gpu/cuda/staging.h"

namespace tensorgraft::gpu::cuda {

class CudaDevice final : public Device {
 public:
  /// `handle` is the driver's for the device of that number.
  CudaDevice(int number, int handle, int architecture, const Toolkit& toolkit);

  void upload(const std::byte* from, std::byte* to, size_t bytes) const override;
  void download(std::span<const Transfer> transfers) const override;
  void wait() const override;
  std::unique_ptr<Replay> make_replay() const override;
  void launch(const Kernel& kernel, int64_t groups, int threads,
              std::span<const Argument> arguments) const override;
  LibraryProduct::Run plan_product(const LibraryProduct& product) const override;

  // For sharing memory with other libraries. Streams are numbered as in DLPack.

  uintptr_t stream() const;
  /// Whether the address lies in memory that some library has allocated for this device.
  bool holds(const void* address) const;
  /// Our work from now on waits for what the default stream has been given.
  void follow_default_stream() const;
  /// Returns once the work of every library is done.
  void wait_for_all_streams() const;
  /// Lets another stream use our memory: it waits for our work so far. When the result is destroyed, our work
  /// from then on waits for that stream's, and only then is `owner` let go.
  std::shared_ptr<const void> lend(std::shared_ptr<const void> owner, uintptr_t stream) const;

 protected:
  std::byte* reserve(size_t bytes) const override;
  void release(std::byte* address) const noexcept override;
  std::string compile(const KernelSource& source) const override { return compiler_.compile(source); }
  std::unique_ptr<Kernel> load(const std::string& name, const std::string& binary) const override;

 private:
  int number_;
  Compiler compiler_;
  Queue queue_;
  mutable Staging staging_;
  mutable Products products_;
};

}  // namespace tensorgraft::gpu::cuda
