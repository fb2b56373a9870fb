#pragma once

#include <optional>

#include "bindings.h"
#include "tensorgraft/devices.h"

namespace tensorgraft::python {

void bind_devices(nb::module_& module);

/// From a str, or from what prints as one, as `torch.device` does.
std::string device_name_from(nb::handle device);

/// A DeviceTensor itself, or one over another library's CUDA tensor if `device` is a CUDA device too. Our
/// work from then on waits for the stream that is writing that tensor.
std::optional<DeviceTensor> device_tensor_from(nb::handle value, const std::string& device);

}  // namespace tensorgraft::python
