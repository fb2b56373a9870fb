// Finds the OpenCL devices of all platforms, and opens each once.

#include <unistd.h>

#include <algorithm>

#include "core/fail.h"
#include "gpu/opencl/opencl_device.h"

namespace tensorgraft::gpu {
namespace opencl {
namespace {

/// `ask` takes a count, room for as many, and where to put the count that there is. It fails if that is 0.
std::vector<Handle> handles_from(FunctionRef<Status(uint32_t, Handle*, uint32_t*)> ask) {
  uint32_t count = 0;
  if (ask(0, nullptr, &count) != kSuccess || count == 0) return {};
  std::vector<Handle> handles(count);
  check(ask(count, handles.data(), nullptr), "list its devices");
  return handles;
}

struct Found {
  Found() {
    for (Handle platform : handles_from([](auto... rest) { return api().GetPlatformIDs(rest...); })) {
      for (Handle device :
           handles_from([&](auto... rest) { return api().GetDeviceIDs(platform, kAnyDevice, rest...); })) {
        const bool is_gpu = (property<uint64_t>(device, kDeviceType) & kGpu) != 0;
        devices.insert(is_gpu ? devices.begin() + gpus++ : devices.end(), device);
      }
    }
    opened.resize(devices.size());
  }

  int process = getpid();
  std::vector<Handle> devices;  ///< The GPUs come first.
  int gpus = 0;
  std::mutex mutex;
  std::vector<const Device*> opened;
};

Found& found() {
  static auto* const all = new Found;
  if (all->devices.empty()) {
    fail(ErrorKind::kUnsupported,
         "OpenCL has no device; install your GPU's OpenCL driver, or PoCL to try the kernels on the CPU");
  }
  if (all->process != getpid()) {
    fail(ErrorKind::kUnsupported,
         "OpenCL cannot be used after a fork, as the parent process had opened it; start processes with the "
         "'spawn' method, or open the device only in the child");
  }
  return *all;
}

const Device& open_device(int number) {
  Found& all = found();
  const std::lock_guard lock(all.mutex);
  const Device*& device = all.opened.at(number);
  if (device == nullptr) device = new OpenClDevice(all.devices[number], number);
  return *device;
}

}  // namespace
}  // namespace opencl

Driver opencl_driver() {
  return {[] { return static_cast<int>(opencl::found().devices.size()); }, opencl::open_device};
}

}  // namespace tensorgraft::gpu
