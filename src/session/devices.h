#pragma once

#include <optional>
#include <string>

#include "runtime/backend.h"
#include "tensorgraft/session.h"

namespace tensorgraft {

/// Makes a device's back end for one program, or throws an Error that says why it cannot be had.
using MakeBackend = std::shared_ptr<Backend> (*)(const SessionOptions& options);

/// Lets `SessionOptions::device` have this name. No Session may be made meanwhile.
void add_device(const std::string& name, MakeBackend make);

/// The back end of the device that the options name, and then the CPU's for what that one does not take.
Backends backends_for(const SessionOptions& options);

/// Null if the name is not a GPU's. Throws if it is, but the GPU cannot be had.
const gpu::Device* find_gpu(const std::string& name);
/// Throws in both cases.
const gpu::Device& open_gpu(const std::string& name);

DeviceInfo describe_gpu(const gpu::Device& device);

/// What a GPU has been asked for since the process began: launches, uploads and so on.
std::vector<std::pair<std::string, int64_t>> counts_of(const std::string& gpu);

/// Folders of Python packages in which to look for NVIDIA's wheels.
void set_package_folders(std::vector<std::string> folders);

/// From "f32", "tf32", "f16" or "bf16".
std::optional<Precision> precision_named(std::string_view name);

}  // namespace tensorgraft
