#include "gpu/cuda/cuda_device.h"

#include <map>
#include <vector>

#include "core/fail.h"
#include "gpu/cuda/graph_replay.h"

namespace tensorgraft::gpu {
namespace cuda {
namespace {

/// Its module is never unloaded, as it lives as long as the device.
struct LoadedKernel final : Kernel {
  FunctionObject* function = nullptr;
};

StreamObject* stream_numbered(uintptr_t number) { return reinterpret_cast<StreamObject*>(number); }

int attribute_of(int handle, int attribute) {
  int value = 0;
  driver().device_attribute(&value, attribute, handle);
  return value;
}

Device::Facts facts_of(int number, int handle, int architecture, const Toolkit& toolkit) {
  char model[256] = {};
  driver().device_name(model, sizeof model - 1, handle);
  Device::Facts facts = {.name = fmt::format("cuda:{}", number),
                         .model = model,
                         .units = attribute_of(handle, kMultiprocessors),
                         .has_float16_tensor_cores = architecture >= 75,
                         .has_bfloat16_tensor_cores = architecture >= 80,
                         .compiler = Compiler(toolkit, architecture).description()};
  driver().device_memory(&facts.memory_bytes, handle);
  return facts;
}

int count_devices() {
  int count = 0;
  const DriverApi& api = open_driver();
  api.device_count(&count);
  if (count < 1) api.device_count.check(kNoDevice);
  return count;
}

const Device& open_device(int number) {
  open_driver();
  static std::mutex mutex;
  // Never destroyed, as a device's memory may be freed while the process exits.
  static auto* const opened = new std::map<int, const CudaDevice*>;
  const std::lock_guard lock(mutex);
  const CudaDevice*& device = (*opened)[number];
  if (device == nullptr) {
    int handle = 0;
    driver().device(&handle, number);
    const int architecture =
        10 * attribute_of(handle, kCapabilityMajor) + attribute_of(handle, kCapabilityMinor);
    device = new CudaDevice(number, handle, architecture, open_toolkit(architecture));
  }
  return *device;
}

}  // namespace

CudaDevice::CudaDevice(int number, int handle, int architecture, const Toolkit& toolkit)
    : Device(facts_of(number, handle, architecture, toolkit)),
      number_(number),
      compiler_(toolkit, architecture),
      queue_(*this, handle),
      staging_(queue_),
      products_(queue_, toolkit.lt, architecture) {}

std::byte* CudaDevice::reserve(size_t bytes) const {
  const Queue::Entry entry(queue_);
  queue_.stream();  // A graph would go on using the memory after it was freed.
  Address address = 0;
  const Status status = driver().allocate.unchecked(&address, std::max<size_t>(bytes, 1));
  if (status == kOutOfMemory) return nullptr;
  driver().allocate.check(status);
  return reinterpret_cast<std::byte*>(address);
}

void CudaDevice::release(std::byte* address) const noexcept {
  queue_.quietly([&] {
    // The driver does not promise that freeing waits.
    queue_.drain();
    driver().free(address_of(address));
  });
}

void CudaDevice::upload(const std::byte* from, std::byte* to, size_t bytes) const {
  staging_.upload(from, to, bytes);
}

void CudaDevice::download(std::span<const Transfer> transfers) const { staging_.download(transfers); }

void CudaDevice::wait() const {
  const Queue::Entry entry(queue_);
  queue_.wait();
}

std::unique_ptr<MemorySpace::Replay> CudaDevice::make_replay() const { return make_graph_replay(queue_); }

std::unique_ptr<Kernel> CudaDevice::load(const std::string& name, const std::string& binary) const {
  const Queue::Entry entry(queue_);
  auto kernel = std::make_unique<LoadedKernel>();
  ModuleObject* module = nullptr;
  driver().load_module(&module, binary.c_str());
  const Status status = driver().find_function.unchecked(&kernel->function, module, name.c_str());
  if (status != 0) driver().unload_module.unchecked(module);
  driver().find_function.check(status);
  return kernel;
}

void CudaDevice::launch(const Kernel& kernel, int64_t groups, int threads,
                        std::span<const Argument> arguments) const {
  if (groups == 0) return;
  if (groups > INT32_MAX)
    fail(ErrorKind::kUnsupported, "it needs {} blocks of threads, and CUDA allows {}", groups, INT32_MAX);
  // The driver reads as many bytes as the kernel's parameter has, and all of CUDA's hosts are little-endian.
  std::vector<void*> values;
  values.reserve(arguments.size());
  for (const Argument& argument : arguments) values.push_back(const_cast<uint64_t*>(&argument.bits));
  const Queue::Entry entry(queue_);
  driver().launch(static_cast<const LoadedKernel&>(kernel).function, groups, 1, 1, threads, 1, 1, 0,
                  queue_.stream_of_kernels(), values.data(), nullptr);
  queue_.count_launch();
}

LibraryProduct::Run CudaDevice::plan_product(const LibraryProduct& product) const {
  return products_.plan(product);
}

uintptr_t CudaDevice::stream() const {
  const Queue::Entry entry(queue_);
  return reinterpret_cast<uintptr_t>(queue_.stream());
}

bool CudaDevice::holds(const void* address) const {
  const Queue::Entry entry(queue_);
  int number = -1;
  return driver().pointer_attribute.unchecked(&number, kDeviceOfPointer, address_of(address)) == 0 &&
         number == number_;
}

void CudaDevice::follow_default_stream() const {
  const Queue::Entry entry(queue_);
  queue_.order(stream_numbered(kLegacyStream), queue_.stream());
}

void CudaDevice::wait_for_all_streams() const {
  const Queue::Entry entry(queue_);
  queue_.wait_for_all_streams();
}

std::shared_ptr<const void> CudaDevice::lend(std::shared_ptr<const void> owner, uintptr_t stream) const {
  const Queue::Entry entry(queue_);
  if (stream_numbered(stream) == queue_.stream()) return owner;
  queue_.order(queue_.stream(), stream_numbered(stream));
  return {
      this, [this, owner = std::move(owner), stream](const void*) {
        // Any stream but the default one may have been destroyed by now, so it cannot be named.
        queue_.quietly([&] { stream == kLegacyStream ? follow_default_stream() : wait_for_all_streams(); });
      }};
}

}  // namespace cuda

Driver cuda_driver() { return {cuda::count_devices, cuda::open_device}; }

}  // namespace tensorgraft::gpu
