#pragma once

#include <vector>

#include "bindings.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft::python {

/// Must precede every other call here.
void import_numpy();

/// The `numpy.dtype`. Strings are `object`.
nb::handle numpy_dtype(DType dtype);

/// An array over the tensor's own memory, a list of such arrays, or None.
nb::object to_python(const Datum& datum);

bool is_array(nb::handle object);

/// Turns Python values into data. What it returns may borrow memory that it keeps alive, so it has to
/// outlive that, and to be destroyed with the GIL held.
class Borrower {
 public:
  /// `declared`, if there is one, says whether a list is a sequence and gives Python numbers their type.
  Datum datum(nb::handle value, const ValueInfo* declared);

 private:
  Tensor tensor(nb::handle value, DType declared);

  std::vector<nb::object> lenders_;
};

}  // namespace tensorgraft::python
