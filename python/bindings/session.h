#pragma once

#include "bindings.h"
#include "tensorgraft/session.h"

namespace tensorgraft::python {

SessionOptions session_options_from(nb::handle threads, nb::handle engine, nb::handle precision);

}  // namespace tensorgraft::python
