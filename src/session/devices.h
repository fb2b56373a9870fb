#pragma once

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

}  // namespace tensorgraft
