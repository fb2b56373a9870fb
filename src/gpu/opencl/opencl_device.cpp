#include "gpu/opencl/opencl_device.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft::gpu::opencl {
namespace {

constexpr int kOffsetBits = 40;

using Owned = std::unique_ptr<void, Status (*)(Handle)>;

class OpenClKernel final : public Kernel {
 public:
  explicit OpenClKernel(Handle handle) : kernel(handle, api().ReleaseKernel) {}

  Owned kernel;
};

/// `ask` takes a size, room for as much, and where to put the size that is needed.
std::string text_from(FunctionRef<Status(size_t, void*, size_t*)> ask) {
  size_t size = 0;
  check(ask(0, nullptr, &size), "give a text");
  std::string text(size, '\0');
  check(ask(size, text.data(), nullptr), "give a text");
  return text.c_str();  // NOLINT(readability-redundant-string-cstr): it ends at the first zero.
}

Device::Facts facts_of(Handle device, int number) {
  const auto text = [&](uint32_t which) {
    return text_from([&](auto... rest) { return api().GetDeviceInfo(device, which, rest...); });
  };
  // It lets the tiles that are written for CUDA's tensor cores be tested on any device.
  const char* setting = std::getenv("TENSORGRAFT_TENSOR_CORES");
  const bool emulates = setting != nullptr && std::string_view(setting) == "emulate";
  return {.name = fmt::format("opencl:{}", number),
          .model = text(kDeviceName),
          .memory_bytes = property<uint64_t>(device, kGlobalMemory),
          .units = static_cast<int>(property<uint32_t>(device, kComputeUnits)),
          .has_float16_tensor_cores = emulates,
          .has_bfloat16_tensor_cores = emulates,
          .compiler = fmt::format("{} {} {}", text(kDeviceName), text(kDeviceVersion), text(kDriverVersion))};
}

bool has_finished(Handle event) {
  Status state = 0;
  check(api().GetEventInfo(event, kExecutionStatus, sizeof state, &state, nullptr), "follow its queue");
  check(std::min(state, kSuccess), "run a kernel");
  return state == kSuccess;
}

}  // namespace

OpenClDevice::OpenClDevice(Handle device, int number)
    : Device(facts_of(device, number)), device_(device), options_("-cl-std=CL1.2 -w") {
  constexpr size_t kLargestOfOurs = 256;
  if (const auto most = property<size_t>(device, kLargestGroup); most < kLargestOfOurs) {
    fail(ErrorKind::kUnsupported,
         "{} runs {} threads in a group, and the kernels need {}; use another device", facts().model, most,
         kLargestOfOurs);
  }
  if ((property<uint64_t>(device, kFloatAbilities) & kCorrectlyRoundedDivision) != 0)
    options_ += " -cl-fp32-correctly-rounded-divide-sqrt";
  Status status = kSuccess;
  context_ = api().CreateContext(nullptr, 1, &device, nullptr, nullptr, &status);
  check(status, "open the device");
  queue_ = api().CreateCommandQueue(context_, device, 0, &status);
  check(status, "make a queue");
}

std::byte* OpenClDevice::reserve(size_t bytes) const {
  const std::lock_guard lock(mutex_);
  // Some drivers promise more than they have, and fail in the middle of a run.
  if (bytes > facts().memory_bytes - reserved_bytes_) return nullptr;
  Status status = kSuccess;
  const Buffer buffer = {api().CreateBuffer(context_, kReadWrite, bytes, nullptr, &status), bytes};
  for (const Status lack : {kAllocationFailure, kOutOfResources, kOutOfHostMemory, kInvalidBufferSize}) {
    if (status == lack) return nullptr;
  }
  check(status, "allocate memory");
  if (free_numbers_.empty()) {
    free_numbers_.push_back(buffers_.size());
    buffers_.emplace_back();
  }
  const size_t number = free_numbers_.back();
  free_numbers_.pop_back();
  buffers_[number] = buffer;
  reserved_bytes_ += bytes;
  return reinterpret_cast<std::byte*>((number + 1) << kOffsetBits);  // NOLINT(performance-no-int-to-ptr)
}

void OpenClDevice::release(std::byte* address) const noexcept {
  const std::lock_guard lock(mutex_);
  const size_t number = (reinterpret_cast<uintptr_t>(address) >> kOffsetBits) - 1;
  // The driver keeps the memory for the work that is queued.
  api().ReleaseMemObject(buffers_[number].memory);
  reserved_bytes_ -= buffers_[number].bytes;
  buffers_[number] = {};
  free_numbers_.push_back(number);
}

std::pair<Handle, size_t> OpenClDevice::resolve(uint64_t address) const {
  return {buffers_.at((address >> kOffsetBits) - 1).memory, address & ((uint64_t{1} << kOffsetBits) - 1)};
}

void OpenClDevice::forget_finished_uploads() const {
  for (; !staged_.empty() && has_finished(staged_.front().event); staged_.pop_front()) {
    api().ReleaseEvent(staged_.front().event);
    staged_bytes_ -= staged_.front().bytes.size();
  }
}

void OpenClDevice::upload(const std::byte* from, std::byte* to, size_t bytes) const {
  check_process();
  ++counts().uploads;
  std::unique_lock lock(mutex_);
  forget_finished_uploads();
  const auto [memory, offset] = resolve(reinterpret_cast<uintptr_t>(to));
  if (constexpr size_t kMostStaged = size_t{64} << 20; staged_bytes_ + bytes > kMostStaged) {
    lock.unlock();
    wait();
    return check(api().EnqueueWriteBuffer(queue_, memory, 1, offset, bytes, from, 0, nullptr, nullptr),
                 "upload");
  }
  Staged& staged = staged_.emplace_back(Staged{nullptr, {from, from + bytes}});
  const Status status = api().EnqueueWriteBuffer(queue_, memory, 0, offset, bytes, staged.bytes.data(), 0,
                                                 nullptr, &staged.event);
  if (status != kSuccess) staged_.pop_back();
  check(status, "upload");
  staged_bytes_ += bytes;
}

void OpenClDevice::download(std::span<const Transfer> transfers) const {
  // This wait can be stopped, as nothing is yet on its way into the caller's memory.
  wait();
  for (const auto& [from, to, bytes] : transfers) {
    ++counts().downloads;
    std::unique_lock lock(mutex_);
    const auto [memory, offset] = resolve(reinterpret_cast<uintptr_t>(from));
    lock.unlock();
    check(api().EnqueueReadBuffer(queue_, memory, 1, offset, bytes, to, 0, nullptr, nullptr), "download");
  }
}

void OpenClDevice::wait() const {
  using namespace std::chrono_literals;
  check_process();
  ++counts().waits;
  Handle marker = nullptr;
  check(api().EnqueueMarkerWithWaitList(queue_, 0, nullptr, &marker), "follow its queue");
  const Owned owner(marker, api().ReleaseEvent);
  check(api().Flush(queue_), "start its work");
  for (const auto start = std::chrono::steady_clock::now(); !has_finished(marker);) {
    Watch::check();
    // Sleeping makes a wait a thirtieth longer at most.
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    waited < 2ms ? std::this_thread::yield()
                 : std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 32, 5ms));
  }
  const std::lock_guard lock(mutex_);
  forget_finished_uploads();
}

void OpenClDevice::launch(const Kernel& kernel, int64_t groups, int threads,
                          std::span<const Argument> arguments) const {
  check_process();
  ++counts().launches;
  Handle handle = static_cast<const OpenClKernel&>(kernel).kernel.get();
  uint32_t position = 0;
  const auto pass = [&](const void* value, size_t bytes) {
    check(api().SetKernelArg(handle, position++, bytes, value), "take a kernel's argument");
  };
  const std::lock_guard lock(mutex_);
  for (const auto& [kind, bits] : arguments) {
    if (kind == Argument::Kind::kAddress) {
      const auto [memory, offset] = resolve(bits);
      pass(static_cast<const void*>(&memory), sizeof memory);
      pass(&offset, sizeof offset);
    } else {
      pass(&bits, kind == Argument::Kind::kInt64 ? sizeof(int64_t) : sizeof(int32_t));
    }
  }
  const auto each = static_cast<size_t>(threads);
  const size_t all = each * groups;
  check(api().EnqueueNDRangeKernel(queue_, handle, 1, nullptr, &all, &each, 0, nullptr, nullptr),
        "launch a kernel");
}

void OpenClDevice::build(Handle program) const {
  if (api().BuildProgram(program, 1, &device_, options_.c_str(), nullptr, nullptr) == kSuccess) return;
  fail(ErrorKind::kUnsupported, "the compiler of {} refused a kernel: {}", facts().model,
       text_from(
           [&](auto... rest) { return api().GetProgramBuildInfo(program, device_, kBuildLog, rest...); }));
}

std::string OpenClDevice::compile(const KernelSource& source) const {
  const char* text = source.text.c_str();
  Status status = kSuccess;
  const Owned program(api().CreateProgramWithSource(context_, 1, &text, nullptr, &status),
                      api().ReleaseProgram);
  check(status, "take a kernel's source");
  build(program.get());
  size_t size = 0;
  check(api().GetProgramInfo(program.get(), kBinarySizes, sizeof size, &size, nullptr), "compile a kernel");
  std::string binary(size, '\0');
  char* room = binary.data();
  check(api().GetProgramInfo(program.get(), kBinaries, sizeof room, static_cast<void*>(&room), nullptr),
        "compile a kernel");
  return binary;
}

std::unique_ptr<Kernel> OpenClDevice::load(const std::string& name, const std::string& binary) const {
  const char* bytes = binary.data();
  const size_t size = binary.size();
  Status status = kSuccess;
  const Owned program(api().CreateProgramWithBinary(context_, 1, &device_, &size, &bytes, nullptr, &status),
                      api().ReleaseProgram);
  check(status, "load a kernel");
  build(program.get());
  auto kernel = std::make_unique<OpenClKernel>(api().CreateKernel(program.get(), name.c_str(), &status));
  check(status, "load a kernel");
  return kernel;
}

}  // namespace tensorgraft::gpu::opencl
