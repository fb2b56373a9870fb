#pragma once

#include "core/shape.h"
#include "core/threads.h"

namespace tensorgraft {

/// A value between segments. It keeps the layout in which it was made.
struct Held {
  /// If there are strides, the tensor gives only the type, the shape and the first element.
  Datum datum;
  Ints strides;  ///< Empty if it is dense.

  /// The value as the rest of the library knows it, copied if need be.
  Datum dense(const Threads& threads = Threads()) const;
};

}  // namespace tensorgraft
