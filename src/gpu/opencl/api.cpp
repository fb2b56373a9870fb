#include "gpu/opencl/api.h"

#include <dlfcn.h>

#include "core/fail.h"

namespace tensorgraft::gpu::opencl {
namespace {

Api open_loader() {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail(ErrorKind::kUnsupported,
         "OpenCL is not installed ({}); install its loader (on Debian, ocl-icd-libopencl1) and your GPU's "
         "OpenCL driver",
         dlerror());
  }
  const auto find = [&](const char* name) {
    void* function = dlsym(library, name);
    if (function == nullptr)
      fail(ErrorKind::kUnsupported, "the OpenCL loader lacks {}; install one for OpenCL 1.2 or later", name);
    return function;
  };
  Api calls{};
#define TENSORGRAFT_FIND(Result, name, ...) \
  calls.name = reinterpret_cast<decltype(calls.name)>(find("cl" #name));
  TENSORGRAFT_OPENCL_CALLS(TENSORGRAFT_FIND)
#undef TENSORGRAFT_FIND
  return calls;
}

}  // namespace

const Api& api() {
  static const Api calls = open_loader();
  return calls;
}

void check(Status status, std::string_view doing) {
  if (status == kSuccess) return;
  // Drivers may put off finding the memory for a buffer until it is first used.
  if (status == kAllocationFailure || status == kOutOfHostMemory) {
    fail(
        "the OpenCL device is out of memory, and failed to {}; use a smaller batch or a lower precision, or "
        "free what else is using it",
        doing);
  }
  fail(ErrorKind::kUnsupported,
       "OpenCL failed to {}, with error {}; `tensorgraft devices --check` shows whether the driver works",
       doing, status);
}

}  // namespace tensorgraft::gpu::opencl
