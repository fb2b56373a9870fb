#pragma once

#include <string>
#include <vector>

#include "gpu/cuda/libraries.h"
#include "gpu/device.h"

namespace tensorgraft::gpu::cuda {

/// NVRTC, set up for one architecture. Threads may share it.
class Compiler {
 public:
  /// Throws if the architecture is older than any that the toolkit knows.
  Compiler(const Toolkit& toolkit, int architecture);

  /// Its version and options.
  std::string description() const;
  /// Machine code, or PTX for a device that is newer than NVRTC.
  std::string compile(const KernelSource& source) const;

 private:
  const Toolkit* toolkit_;
  bool gives_ptx_;
  std::vector<std::string> options_;
};

}  // namespace tensorgraft::gpu::cuda
