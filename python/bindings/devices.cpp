#include "devices.h"

#include "arrays.h"
#include "core/arrays/shape.h"
#include "core/fail.h"
#include "dlpack.h"
#include "session/devices.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;

constexpr int kDlpackCpu = nb::device::cpu::value;
constexpr int kDlpackCuda = nb::device::cuda::value;
constexpr int kDlpackOpenCl = nb::device::opencl::value;
/// A consumer's way to say that it will see to the order itself.
constexpr int64_t kNoStream = -1;

bool is_cuda(const std::string& device) { return device.starts_with("cuda"); }

/// What may wait for a GPU lets other threads run, and can be stopped with Ctrl-C.
template <class Work>
auto released(Work work) {
  std::optional<decltype(work())> result;
  run_interruptibly([&] { result.emplace(work()); });
  return std::move(*result);
}

std::optional<DeviceTensor> borrow_through_dlpack(nb::handle given) {
  if (!nb::hasattr(given, "__dlpack_device__")) return std::nullopt;
  const nb::object place = given.attr("__dlpack_device__")();
  const int type = static_cast<int>(nb::int_(place[0]));
  if (type != kDlpackCuda && type != nb::device::cuda_managed::value) return std::nullopt;
  const std::string device = fmt::format("cuda:{}", static_cast<int>(nb::int_(place[1])));
  // The producer makes our stream wait for its own.
  const uintptr_t stream = released([&] { return cuda_stream(device); });
  const nb::object capsule = without_lazy_flags(given).attr("__dlpack__")("stream"_a = stream);
  const auto source = std::make_shared<nb::ndarray<nb::ro>>();
  if (!nb::try_cast(capsule, *source, /*convert=*/false))
    fail("this {} cannot be read through DLPack", kind_of(given));
  const Shape shape(source->shape_ptr(), source->shape_ptr() + source->ndim());
  const Ints strides(source->stride_ptr(), source->stride_ptr() + source->ndim());
  const DType dtype = dtype_from_dlpack(source->dtype());
  return released(
      [&] { return DeviceTensor::borrow(device, dtype, shape, source->data(), source, strides); });
}

std::optional<DeviceTensor> on_any_device(nb::handle value) { return device_tensor_from(value, "cuda"); }

void construct(DeviceTensor* self, nb::handle value, nb::handle device) {
  std::optional<DeviceTensor> tensor = on_any_device(value);
  if (!tensor && device.is_none()) fail("a device is needed for this {}, such as \"cuda\"", kind_of(value));
  const std::string name = device.is_none() ? tensor->device() : device_name_from(device);
  Borrower borrower;
  const Datum host = tensor ? Datum() : borrower.datum(value, nullptr);
  new (self) DeviceTensor(released([&] {
    if (tensor && &open_gpu(name) == &open_gpu(tensor->device())) return *tensor;
    return DeviceTensor(tensor ? tensor->to_host() : host.tensor(), name);
  }));
}

DeviceTensor at_address(nb::handle device, int code, const nb::list& sizes, uintptr_t address) {
  Shape shape;
  for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
  return DeviceTensor::borrow(device_name_from(device), static_cast<DType>(code), shape,
                              reinterpret_cast<const void*>(address));
}

nb::object to_numpy(const DeviceTensor& tensor) {
  return to_python(Datum(released([&] { return tensor.to_host(); })));
}

nb::object as_array(const DeviceTensor& tensor, nb::handle dtype, nb::handle copy) {
  if (copy.is(Py_False)) fail("a tensor on {} cannot become an array without a copy", tensor.device());
  return nb::module_::import_("numpy").attr("asarray")(to_numpy(tensor), dtype);
}

void copy_from(DeviceTensor& tensor, nb::handle source) {
  const std::optional<DeviceTensor> there = on_any_device(source);
  Borrower borrower;
  const Datum host = there ? Datum() : borrower.datum(source, nullptr);
  run_interruptibly([&] { there ? tensor.copy_from(*there) : tensor.copy_from(host.tensor()); });
}

int number_of(const DeviceTensor& tensor) {
  return std::stoi(tensor.device().substr(tensor.device().find(':') + 1));
}

nb::tuple dlpack_device(const DeviceTensor& tensor) {
  return nb::make_tuple(is_cuda(tensor.device()) ? kDlpackCuda : kDlpackOpenCl, number_of(tensor));
}

[[noreturn]] void refuse_export(const std::string& reason) { throw nb::buffer_error(reason.c_str()); }

nb::object to_dlpack(const DeviceTensor& self, nb::handle stream, nb::handle max_version,
                     nb::handle dl_device, nb::handle copy) {
  if (!dl_device.is_none() && !dl_device.equal(dlpack_device(self))) {
    if (!dl_device.equal(nb::make_tuple(kDlpackCpu, 0)) || copy.is(Py_False))
      refuse_export(fmt::format("this tensor is on {}, and can only be copied to the CPU", self.device()));
    return to_numpy(self).attr("__dlpack__")("max_version"_a = max_version);
  }
  if (!is_cuda(self.device()))
    refuse_export(fmt::format("other libraries cannot use the memory of {}; call numpy()", self.device()));
  const std::optional<nb::dlpack::dtype> type = dlpack_type_of(self.dtype());
  if (!type) refuse_export(fmt::format("DLPack cannot carry {}; call numpy()", name_of(self.dtype())));
  int64_t number = 0;
  if (!stream.is_none() && (!nb::try_cast(stream, number) || number < kNoStream))
    fail("stream must be the number of a CUDA stream but is {}", nb::repr(stream).c_str());

  DeviceTensor tensor = self;
  if (copy.is(Py_True)) tensor = released([&] { return self.clone(); });
  using Loan = std::shared_ptr<const void>;
  auto loan = std::make_unique<Loan>(number == kNoStream ? std::make_shared<DeviceTensor>(tensor)
                                                         : tensor.lend_to(number));
  const nb::capsule owner(loan.get(), [](void* held) noexcept { delete static_cast<Loan*>(held); });
  static_cast<void>(loan.release());
  const std::vector<size_t> shape(tensor.shape().begin(), tensor.shape().end());
  return nb::cast(nb::ndarray<>(tensor.address(), shape.size(), shape.data(), owner, nullptr, *type,
                                kDlpackCuda, number_of(tensor)));
}

nb::tuple shape_of(const DeviceTensor& tensor) {
  nb::list sizes;
  for (const int64_t size : tensor.shape()) sizes.append(size);
  return nb::tuple(sizes);
}

nb::list list_devices() {
  nb::list list;
  for (const DeviceInfo& info : released(devices))
    list.append(nb::make_tuple(to_python(info.name), to_python(info.model), info.memory_bytes,
                               to_python(info.problem)));
  return list;
}

nb::dict device_counts(nb::handle device) {
  nb::dict counts;
  for (const auto& [name, count] : counts_of(device_name_from(device))) counts[to_python(name)] = count;
  return counts;
}

/// Only the paths are noted: no driver is opened before a device is asked for.
void note_package_folders() {
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    // A library must not come from whatever folder the program happens to be started in.
    if (PyUnicode_Check(entry.ptr()) && text_from(entry).starts_with('/'))
      folders.push_back(text_from(entry));
  }
  set_package_folders(std::move(folders));
}

}  // namespace

std::string device_name_from(nb::handle device) {
  if (PyUnicode_Check(device.ptr())) return text_from(device);
  if (!nb::hasattr(device, "type"))
    fail("device must be a name, such as \"cpu\" or \"cuda:0\", but is {}", nb::repr(device).c_str());
  return text_from(nb::str(device));
}

std::optional<DeviceTensor> device_tensor_from(nb::handle value, const std::string& device) {
  if (nb::isinstance<DeviceTensor>(value)) return nb::cast<DeviceTensor>(value);
  return is_cuda(device) ? borrow_through_dlpack(value) : std::nullopt;
}

void bind_devices(nb::module_& module) {
  note_package_folders();
  module.def("list_devices", list_devices);
  module.def("device_counts", device_counts);
  module.def("open_device", [](nb::handle device) {
    const std::string name = device_name_from(device);
    run_interruptibly([&] { open_gpu(name); });
  });
  module.def("synchronize", [](nb::handle device) {
    const std::string name = device_name_from(device);
    run_interruptibly([&] { synchronize(name); });
  });

  nb::class_<DeviceTensor>(module, "DeviceTensor", "A dense array in a GPU's memory.")
      .def("__init__", construct, "value"_a, "device"_a.none() = nb::none(),
           "Uploads an array. Another library's CUDA tensor needs no device, and is shared if it is "
           "contiguous.")
      .def_static("_at", at_address)
      .def_prop_ro("device", [](const DeviceTensor& tensor) { return to_python(tensor.device()); })
      .def_prop_ro("dtype",
                   [](const DeviceTensor& tensor) { return nb::borrow(numpy_dtype(tensor.dtype())); })
      .def_prop_ro("shape", shape_of)
      .def(
          "data_ptr",
          [](const DeviceTensor& tensor) { return reinterpret_cast<uintptr_t>(tensor.address()); },
          "The address of the first element, for CUDA.")
      .def("numpy", to_numpy, "A copy in the host's memory.")
      .def("copy_from", copy_from, "source"_a,
           "Overwrites the elements with those of the same type and shape.")
      .def("__array__", as_array, "dtype"_a.none() = nb::none(), "copy"_a.none() = nb::none())
      .def("__dlpack_device__", dlpack_device)
      .def("__dlpack__", to_dlpack, nb::kw_only(), "stream"_a.none() = nb::none(),
           "max_version"_a.none() = nb::none(), "dl_device"_a.none() = nb::none(),
           "copy"_a.none() = nb::none())
      .def("__repr__", [](const DeviceTensor& tensor) {
        return to_python(fmt::format("<DeviceTensor {} on {}>", describe(tensor.dtype(), tensor.shape()),
                                     tensor.device()));
      });
}

}  // namespace tensorgraft::python
