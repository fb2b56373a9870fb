#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "gpu/cuda/cuda_device.h"
#include "session/devices.h"
#include "session/placed_run.h"

namespace tensorgraft {
namespace {

using gpu::cuda::CudaDevice;

const CudaDevice& as_cuda(const gpu::Device& device) {
  const auto* cuda = dynamic_cast<const CudaDevice*>(&device);
  if (cuda == nullptr) {
    fail(ErrorKind::kUnsupported, "only CUDA devices share memory with other libraries, and {} is not one",
         device.facts().name);
  }
  return *cuda;
}

/// Other libraries may have been given the address, and be writing there.
void follow_other_libraries(const gpu::Device& device) {
  if (const auto* cuda = dynamic_cast<const CudaDevice*>(&device)) cuda->follow_default_stream();
}

void refuse_strings(DType dtype) {
  if (dtype == DType::kString || dtype == DType::kUndefined)
    fail("a GPU cannot hold {} tensors", name_of(dtype));
}

void check_likeness(DType dtype, const Shape& shape, const Tensor& target) {
  if (dtype != target.dtype() || shape != target.shape())
    fail("cannot write {} into {}", describe(dtype, shape), describe(target));
}

}  // namespace

DeviceTensor::DeviceTensor(const Tensor& tensor, const std::string& device) : device_(&open_gpu(device)) {
  refuse_strings(tensor.dtype());
  elements_ = SlotValue::upload(tensor, *device_).datum.tensor();
  // Its address may go straight to another library.
  device_->wait();
}

DeviceTensor DeviceTensor::borrow(const std::string& device, DType dtype, Shape shape, const void* address,
                                  std::shared_ptr<const void> owner, const std::vector<int64_t>& strides) {
  const CudaDevice& cuda = as_cuda(open_gpu(device));
  refuse_strings(dtype);
  if (element_count(shape) == 0)
    return {cuda, SlotValue::allocate(cuda, dtype, std::move(shape)).datum.tensor()};
  if (!strides.empty() && strides.size() != shape.size())
    fail("{} cannot have the strides {}", describe(dtype, shape), to_string(strides));
  // A kernel that followed a bad address would end all use of CUDA in the process.
  if (!cuda.holds(address)) fail("the address {} is not in the memory of {}", address, cuda.facts().name);
  if (reinterpret_cast<uintptr_t>(address) % size_of(dtype) != 0)
    fail("the address {} is not aligned for {}", address, name_of(dtype));
  const Tensor elements = Tensor::borrow(dtype, std::move(shape), address, std::move(owner));
  if (strides.empty() || is_dense(elements.shape(), strides)) return {cuda, elements};
  cuda.follow_default_stream();
  const SlotValue dense = SlotValue::in(cuda, elements, strides).copied_to(cuda);
  cuda.wait();
  return {cuda, dense.datum.tensor()};
}

const std::string& DeviceTensor::device() const { return device_->facts().name; }

Tensor DeviceTensor::to_host() const {
  follow_other_libraries(*device_);
  return SlotValue::in(*device_, elements_).dense().tensor();
}

DeviceTensor DeviceTensor::clone() const {
  DeviceTensor copy(*device_, SlotValue::allocate(*device_, dtype(), shape()).datum.tensor());
  copy.copy_from(*this);
  return copy;
}

void DeviceTensor::copy_from(const Tensor& source) {
  check_likeness(source.dtype(), source.shape(), elements_);
  if (source.size() == 0) return;
  follow_other_libraries(*device_);
  device_->upload(source.bytes(), elements_.bytes(), source.byte_size());
  device_->wait();
}

void DeviceTensor::copy_from(const DeviceTensor& source) {
  check_likeness(source.dtype(), source.shape(), elements_);
  if (source.device_ != device_) return copy_from(source.to_host());
  if (elements_.size() == 0 || source.address() == address()) return;
  follow_other_libraries(*device_);
  const Ints all = {elements_.size()};
  const Ints stride = {1};
  device_->plan_copy(dtype(), all, stride, stride)(source.elements_.bytes(), elements_.bytes(), Threads());
  device_->wait();
}

std::shared_ptr<const void> DeviceTensor::lend_to(uintptr_t stream) const {
  return as_cuda(*device_).lend(elements_.owner(), stream == 0 ? gpu::cuda::kLegacyStream : stream);
}

uintptr_t cuda_stream(const std::string& device) { return as_cuda(open_gpu(device)).stream(); }

void synchronize(const std::string& device) {
  const gpu::Device& opened = open_gpu(device);
  const auto* cuda = dynamic_cast<const CudaDevice*>(&opened);
  cuda != nullptr ? cuda->wait_for_all_streams() : opened.wait();
}

PlacedRun::PlacedRun(const std::string& device, const PlacedFeeds& feeds, Results results)
    : device_(find_gpu(device)), results_stay_(device_ != nullptr && results == Results::kOnDevice) {
  for (const auto& [name, feed] : feeds) {
    const auto* tensor = std::get_if<DeviceTensor>(&feed);
    if (tensor == nullptr) {
      feeds_.emplace(name, std::get<Datum>(feed));
    } else if (tensor->device_ != device_) {
      fail("input '{}' is on {}, but the Session runs on {}; move it there", name, tensor->device(), device);
    } else {
      feeds_.emplace(name, Tensor::borrow(tensor->dtype(), tensor->shape(), tensor->address(), mark_));
    }
  }
  if (mark_.use_count() > 1) follow_other_libraries(*device_);
}

std::vector<SlotValue> PlacedRun::placed(std::vector<SlotValue> arguments) const {
  for (SlotValue& argument : arguments) {
    if (argument.datum.is_tensor() && argument.datum.tensor().owner() == mark_) argument.device = device_;
  }
  return arguments;
}

std::vector<Placed> PlacedRun::finish(std::vector<SlotValue> results, const Threads& threads) const {
  std::vector<Placed> placed;
  for (SlotValue& held : results) {
    SlotValue result = std::move(held);
    if (!results_stay_ || !result.datum.is_tensor() || result.datum.dtype() == DType::kString) {
      placed.emplace_back(result.dense(threads));
      continue;
    }
    if (result.device != device_ || !result.strides.empty() || result.datum.tensor().owner().use_count() != 1)
      result = result.copied_to(*device_, threads);
    placed.emplace_back(DeviceTensor(*device_, result.datum.tensor()));
  }
  // The caller is free to change or free a feed, and to pass a result's address on, once this returns.
  if (results_stay_ || mark_.use_count() > 1) device_->wait();
  return placed;
}

}  // namespace tensorgraft
