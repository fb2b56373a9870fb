#pragma once

#include <memory>
#include <mutex>

#include "gpu/cuda/queue.h"

namespace tensorgraft::gpu::cuda {

/// A device's matrix products on cuBLASLt. Threads may share it.
class Products {
 public:
  Products(const Queue& queue, const LtApi& api, int architecture);

  /// Null if cuBLASLt has no algorithm for it.
  LibraryProduct::Run plan(const LibraryProduct& product);

 private:
  class Planned;

  void open();

  const Queue* queue_;
  const LtApi* api_;
  size_t workspace_bytes_;
  std::mutex opening_mutex_;
  LtObject* handle_ = nullptr;
  /// Serves every product, as they run one after another. It is never freed, so graphs may refer to it.
  std::shared_ptr<std::byte> workspace_;
};

}  // namespace tensorgraft::gpu::cuda
