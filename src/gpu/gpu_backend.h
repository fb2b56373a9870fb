#pragma once

#include "gpu/device.h"
#include "runtime/backend.h"

namespace tensorgraft::gpu {

/// What the caller lets float32 products round their operands to.
enum class Rounding { kNone, kTF32, kFloat16, kBFloat16 };

/// `name` is the device's as the caller wrote it, which profiles show.
std::shared_ptr<Backend> make_backend(const Device& device, std::string name, Rounding rounding);

}  // namespace tensorgraft::gpu
