#pragma once

// Opens NVIDIA's libraries. Each function throws an Error that says what is missing and how to get it, and
// tries again when it is next called.

#include <string>
#include <utility>
#include <vector>

#include "gpu/cuda/api.h"

namespace tensorgraft::gpu::cuda {

/// Initialises the driver, which from then on cannot be used in a forked child.
const DriverApi& open_driver();
/// For those who hold something that the driver made.
const DriverApi& driver();

/// NVRTC and cuBLASLt of one major version of CUDA.
struct Toolkit {
  NvrtcApi nvrtc;
  LtApi lt;
  std::pair<int, int> nvrtc_release;
  /// What NVRTC compiles for: 90 stands for compute capability 9.0.
  std::vector<int> architectures;

  /// "13.0"
  std::string nvrtc_version() const;
};

/// The newest toolkit that suits both the driver and a device of that architecture.
const Toolkit& open_toolkit(int architecture);

/// Folders of Python packages in which to look for NVIDIA's wheels before looking in the system.
void set_package_folders(std::vector<std::string> folders);

}  // namespace tensorgraft::gpu::cuda
