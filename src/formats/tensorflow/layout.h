#pragma once

// TensorFlow's images have their channels last, and ONNX's operators want them first. So each such operator
// is put between two Transposes, and the second moves down past whatever does not mind the order, until it
// meets the first of the next operator and both go. That leaves a Conv next to its normalisation and its
// activation, where rewrites look for them.

#include "formats/tensorflow/translation.h"

namespace tensorgraft::tensorflow {

/// The orders of the Transposes from NHWC to NCHW and back, for any rank of 2 or more.
Ints to_channels_first(int rank);
Ints to_channels_last(int rank);

/// Operands as they were before the Transpose to channels-last, if they all come through one or are constant.
/// Otherwise they are as given, and the methods change nothing.
class Untransposed {
 public:
  Untransposed(Translation& t, Values operands);

  const Values& operands() const { return operands_; }
  bool is_moved() const { return !order_.empty(); }
  /// Where an axis of the given operands now lies.
  int64_t axis(int64_t given) const;
  /// Puts a result of the same rank back in the given order.
  Value* restore(Value* result) const { return is_moved() ? t_.transpose(result, order_) : result; }

 private:
  Translation& t_;
  Values operands_;
  Ints order_;
};

/// Emits an operator that broadcasts and does not mind the order of axes.
Value* elementwise(Translation& t, std::string_view type, const Values& operands, Attributes attributes = {});

}  // namespace tensorgraft::tensorflow
