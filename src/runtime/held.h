#pragma once

#include <optional>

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

/// Memory for a tensor that grows along one axis, as a key/value cache does, with room to spare.
class GrowingArray {
 public:
  /// `head` followed by `tail`, or nothing if they do not fit together. If `head` is what the last call
  /// returned, only `tail` is copied. Earlier results stay valid, as they see none of what is added.
  std::optional<Held> append(const Held& head, const Held& tail, int64_t axis, const Threads& threads);

  /// How much room to add along `axis` so that a short array seldom moves. It is less if the pieces are
  /// large.
  static int64_t slack_for(const Held& head, int64_t axis);
  /// Starts again from a copy of `head`, with room for at least `spare` plus `slack` more along `axis`.
  void start(const Held& head, int64_t axis, int64_t spare, int64_t slack, const Threads& threads);
  bool has_room(int64_t count) const { return length_ + count <= storage_.shape()[axis_]; }
  /// Lengthens it, in new memory if need be. The caller fills in the new part.
  void extend(int64_t count, const Threads& threads);

  int64_t length() const { return length_; }
  Held filled() const;
  /// The filled part and the room after it.
  const Tensor& memory() const { return storage_; }

 private:
  int64_t axis_ = 0;
  Tensor storage_;
  Ints strides_;
  int64_t length_ = 0;
};

}  // namespace tensorgraft
