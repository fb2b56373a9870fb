#include "ops/onnx/images/convolution_operands.h"

#include "ops/input_checks.h"
#include "ops/onnx/images/window.h"

namespace tensorgraft {
namespace {

/// Checks what both directions ask of the weights, and returns the number of groups.
int64_t check_weights(const Call& call, const Dims& x, const Dims& w) {
  if (x.size() < 3 || w.size() != x.size()) {
    fail("the input and the weights must have one rank, of 3 or more, but have shapes {} and {}",
         to_string(x), to_string(w));
  }
  if (call.has("kernel_shape") && !call.get_ints("kernel_shape").empty()) {
    const Ints kernel = kernel_shape(call, x.size() - 2);
    for (size_t i = 0; i < kernel.size(); ++i) {
      if (differ(kernel[i], w[i + 2])) {
        fail("attribute 'kernel_shape' is {} but the weights have shape {}", to_string(kernel), to_string(w));
      }
    }
  }
  const int64_t groups = positive_attribute(call, "group");
  divide_evenly(w[0], groups, "with groups, the first size of the weights");
  return groups;
}

void check_channels(const Dims& x, const Dims& w, const Dim& expected) {
  if (differ(x[1], expected)) {
    fail("the input {} has {} channels but the weights {} take {}", to_string(x), x[1].text(), to_string(w),
         expected.text());
  }
}

}  // namespace

Dims conv_output_shape(const Call& call, const Dims& x, const Dims& w) {
  const int64_t groups = check_weights(call, x, w);
  check_channels(x, w, w[1] * groups);
  Dims shape = sliding_sizes(call, std::span(x).subspan(2), std::span(w).subspan(2));
  shape.insert(shape.begin(), {x[0], w[0]});
  return shape;
}

Dims conv_transpose_output_shape(const Call& call, const Dims& x, const Dims& w) {
  const int64_t groups = check_weights(call, x, w);
  check_channels(x, w, w[0]);
  Dims shape = transposed_sizes(call, std::span(x).subspan(2), std::span(w).subspan(2));
  shape.insert(shape.begin(), {x[0], w[1] * groups});
  return shape;
}

void infer_conv(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_dtype_of_first(in, {1, 2});
  const Dims& w = in.shape(1);
  in.output().shape = conv_output_shape(in, in.type(0).shape ? in.shape(0) : unknown_dims(w.size()), w);
  expect_shape(in, 2, "the bias", {w[0]});
}

Op& with_conv_attributes(Op& op) {
  return with_window_attributes(op).attribute("group", 1).optional("kernel_shape", Op::kInts);
}

}  // namespace tensorgraft
