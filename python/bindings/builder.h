#pragma once

#include "arrays.h"
#include "handles.h"
#include "tensorgraft/builder.h"

namespace tensorgraft::python {

/// Turns Python objects into arguments, which may borrow memory that it keeps alive.
class ArgumentReader {
 public:
  Argument one(nb::handle object);
  Arguments many(nb::handle list);

 private:
  Borrower borrower_;
};

/// Gives tg.Value its arithmetic and indexing.
void bind_value_operators();

}  // namespace tensorgraft::python
