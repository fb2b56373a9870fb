#pragma once

#include "bindings.h"
#include "profile/subject.h"

namespace tensorgraft::python {

/// A `tensorgraft.Profile`.
nb::object profile_to_python(Profile profile, profiling::Subject subject);

/// Adds the work behind `profile_generation`.
void bind_profile(nb::module_& module);

}  // namespace tensorgraft::python
