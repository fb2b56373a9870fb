#include "session/devices.h"

#include <unistd.h>

#include <charconv>
#include <map>

#include "core/nearest.h"
#include "cpu/cpu_backend.h"
#include "gpu/cuda/libraries.h"
#include "gpu/gpu_backend.h"

namespace tensorgraft {
namespace {

struct GpuKind {
  std::string_view name;
  gpu::Driver (*driver)();
};

constexpr GpuKind kGpuKinds[] = {{"cuda", gpu::cuda_driver}, {"opencl", gpu::opencl_driver}};

struct NamedPrecision {
  std::string_view name;
  Precision precision;
  gpu::Rounding rounding;
};

constexpr NamedPrecision kPrecisions[] = {{"f32", Precision::kFloat32, gpu::Rounding::kNone},
                                          {"tf32", Precision::kTF32, gpu::Rounding::kTF32},
                                          {"f16", Precision::kFloat16, gpu::Rounding::kFloat16},
                                          {"bf16", Precision::kBFloat16, gpu::Rounding::kBFloat16}};

std::shared_ptr<Backend> make_cpu(const SessionOptions& options) {
  return std::make_shared<CpuBackend>(options.precision == Precision::kBFloat16);
}

std::shared_ptr<Backend> make_gpu(const SessionOptions& options) {
  for (const NamedPrecision& known : kPrecisions) {
    if (known.precision == options.precision)
      return gpu::make_backend(open_gpu(options.device), options.device, known.rounding);
  }
  fail("there is no precision numbered {}", static_cast<int>(options.precision));
}

/// The devices that are not GPUs.
std::map<std::string, MakeBackend>& makers() {
  // Never destroyed, as another thread may be compiling when the process exits.
  static auto* const by_name = new std::map<std::string, MakeBackend>{{"cpu", make_cpu}};
  return *by_name;
}

const GpuKind* kind_of(std::string_view name) {
  for (const GpuKind& kind : kGpuKinds) {
    if (name.substr(0, name.find(':')) == kind.name) return &kind;
  }
  return nullptr;
}

MakeBackend maker_of(const std::string& name) {
  if (kind_of(name) != nullptr) return make_gpu;
  if (const auto found = makers().find(name); found != makers().end()) return found->second;
  std::vector<std::string> names;
  for (const auto& [known, make] : makers()) names.push_back(known);
  for (const GpuKind& kind : kGpuKinds) names.emplace_back(kind.name);
  fail("there is no device '{}'{}; `tensorgraft devices` lists them", name, nearest_names(name, names));
}

void list_gpus(const GpuKind& kind, std::vector<DeviceInfo>& list) {
  int count = 0;
  try {
    count = kind.driver().count();
  } catch (const Error& error) {
    list.push_back({.name = std::string(kind.name), .problem = error.what()});
  }
  for (int number = 0; number < count; ++number) {
    try {
      list.push_back(describe_gpu(kind.driver().open(number)));
    } catch (const Error& error) {
      list.push_back({.name = fmt::format("{}:{}", kind.name, number), .problem = error.what()});
    }
  }
}

}  // namespace

void add_device(const std::string& name, MakeBackend make) { makers()[name] = make; }

Backends backends_for(const SessionOptions& options) {
  const MakeBackend make = maker_of(options.device);
  if (options.engine == Engine::kReference) {
    if (make != make_cpu) fail("the reference engine runs on the CPU, and not on '{}'", options.device);
    return {};
  }
  if (make == make_cpu) return {make_cpu(options)};
  return {make(options), make_cpu(options)};
}

const gpu::Device* find_gpu(const std::string& name) {
  const GpuKind* const kind = kind_of(name);
  if (kind == nullptr) return nullptr;
  int number = 0;
  if (name != kind->name) {
    const char* const end = name.data() + name.size();
    const auto [stop, error] = std::from_chars(name.data() + kind->name.size() + 1, end, number);
    if (error != std::errc() || stop != end || number < 0)
      fail("there is no device '{}'; a number comes after the colon, as in '{}:0'", name, kind->name);
  }
  try {
    if (const int count = kind->driver().count(); number >= count)
      fail(ErrorKind::kUnsupported, "the driver finds {} device{}, numbered from 0", count,
           count == 1 ? "" : "s");
    return &kind->driver().open(number);
  } catch (const Error& error) {
    fail(error.kind(), "cannot use '{}': {}", name, error.what());
  }
}

const gpu::Device& open_gpu(const std::string& name) {
  if (maker_of(name) != make_gpu) fail("'{}' is not a GPU", name);
  return *find_gpu(name);
}

DeviceInfo describe_gpu(const gpu::Device& device) {
  return {device.facts().name, device.facts().model, device.facts().memory_bytes};
}

std::vector<DeviceInfo> devices() {
  const int cpus = available_cpus();
  std::vector<DeviceInfo> list = {{"cpu", fmt::format("{} CPU{}", cpus, cpus == 1 ? "" : "s"),
                                   static_cast<size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE))}};
  for (const GpuKind& kind : kGpuKinds) list_gpus(kind, list);
  return list;
}

std::vector<std::pair<std::string, int64_t>> counts_of(const std::string& gpu) {
  const gpu::Device::Counts& counts = open_gpu(gpu).counts();
  return {{"launches", counts.launches},   {"uploads", counts.uploads},
          {"downloads", counts.downloads}, {"allocations", counts.allocations},
          {"waits", counts.waits},         {"compilations", counts.compilations}};
}

void set_package_folders(std::vector<std::string> folders) {
  gpu::cuda::set_package_folders(std::move(folders));
}

std::optional<Precision> precision_named(std::string_view name) {
  for (const NamedPrecision& known : kPrecisions) {
    if (known.name == name) return known.precision;
  }
  return std::nullopt;
}

}  // namespace tensorgraft
