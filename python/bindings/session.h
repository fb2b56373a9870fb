#pragma once

#include "arrays.h"
#include "bindings.h"
#include "tensorgraft/session.h"

namespace tensorgraft::python {

SessionOptions session_options_from(nb::handle threads, nb::handle engine, nb::handle precision);

/// From a dict of arrays by name. The borrower must outlive the feeds. Those that lie on a GPU go to
/// `on_device`, for a Session that runs on `device`.
Feeds feeds_from(nb::handle mapping, const std::vector<ValueInfo>& inputs, Borrower& borrower,
                 const std::string& device = "cpu", PlacedFeeds* on_device = nullptr);
/// Either may be None.
RunOptions limits_from(nb::handle timeout, nb::handle memory_limit);
nb::dict to_python(const Outputs& outputs);

}  // namespace tensorgraft::python
