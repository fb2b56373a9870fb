#pragma once

#include <optional>

#include "gpu/binding.h"
#include "ops/onnx/images/window.h"

namespace tensorgraft::gpu {

/// out = activation(scale * sum + bias + residual_scale * residual). The arrays broadcast to `out`.
struct Epilogue {
  /// Gives a kernel on kernels/product_parts.cl all of this but the arrays' strides.
  void describe(Launch& launch, const Array& out) const;

  float scale = 1;
  Array bias;  ///< The same for each row.
  Array residual;
  float residual_scale = 1;
  bool is_gated = false;  ///< Whether the residual is a factor instead.
  Activation activation;
};

/// Products of matrices, over leading axes that broadcast to those of `out`. The operands hold floats of any
/// width, or else integers.
struct Product {
  /// The right operand of MatMulNBits, with a scale and perhaps a zero point for each [column, block].
  struct Blocks {
    int64_t bits;
    int64_t size;
    Array scales;
    Array zeros;
  };

  void emit(Binding& binding) const;

  /// [..., rows, depth]. With a window it is an image, [groups, images, z, y, x, channels].
  Array a;
  Array b;    ///< [..., columns, depth]
  Array out;  ///< [..., rows, columns]
  int64_t depth;
  Epilogue epilogue;
  Array a_zero;                  ///< Broadcasts to `out`, and is the same for each column.
  Array b_zero;                  ///< The same for each row.
  std::optional<Window> window;  ///< Of three axes.
  std::optional<Blocks> blocks;
  /// Integers [..., 1, 1]. If given, `b` and the bias have a first axis along which each product picks, and
  /// there is one row.
  Array choice;
  /// Whether `b` is a weight that does not fit the type to which the node may round.
  bool keeps_weight_wide = false;
  /// Whether it may use memory for partial sums, which lasts as long as its step.
  bool may_use_scratch = true;
};

/// The window with axes of size 1 in front, so that it has three.
Window with_three_axes(Window window);
/// An image [images, channels, spatial...] in the same way. Any axes before those stay.
Array with_three_axes(Array image, size_t spatial_axes);
/// The parameters that kernels/windows.cl and product.cl name. `strides` are the image's, along z, y and x.
void describe_window(Launch& launch, const Window& window, IntSpan strides);

}  // namespace tensorgraft::gpu
