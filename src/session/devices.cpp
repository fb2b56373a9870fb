#include "session/devices.h"

#include <map>

#include "core/nearest.h"
#include "cpu/cpu_backend.h"
#include "gpu/gpu_backend.h"

namespace tensorgraft {
namespace {

std::shared_ptr<Backend> make_cpu(const SessionOptions& options) {
  return std::make_shared<CpuBackend>(options.precision == Precision::kBFloat16);
}

std::shared_ptr<Backend> make_opencl(const SessionOptions& options) {
  const bool rounds = options.precision == Precision::kBFloat16;
  return gpu::make_backend(gpu::opencl_driver().open(0), options.device,
                           rounds ? gpu::Rounding::kBFloat16 : gpu::Rounding::kNone);
}

std::map<std::string, MakeBackend>& devices() {
  // Never destroyed, as another thread may be compiling when the process exits.
  static auto* const by_name =
      new std::map<std::string, MakeBackend>{{"cpu", make_cpu}, {"opencl", make_opencl}};
  return *by_name;
}

}  // namespace

void add_device(const std::string& name, MakeBackend make) { devices()[name] = make; }

Backends backends_for(const SessionOptions& options) {
  const auto found = devices().find(options.device);
  if (found == devices().end()) {
    std::vector<std::string> names;
    for (const auto& [name, make] : devices()) names.push_back(name);
    fail("there is no device '{}'{}", options.device, nearest_names(options.device, names));
  }
  if (options.engine == Engine::kReference) {
    if (found->second != make_cpu)
      fail("the reference engine runs on the CPU, and not on '{}'", options.device);
    return {};
  }
  if (found->second == make_cpu) return {make_cpu(options)};
  return {found->second(options), make_cpu(options)};
}

}  // namespace tensorgraft
