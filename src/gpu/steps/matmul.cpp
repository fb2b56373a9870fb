// Matrix products: Dense, MatMul, Gemm, MatMulInteger and MatMulNBits.

#include <bit>

#include "core/arrays/dtypes.h"
#include "gpu/lowering.h"
#include "gpu/steps/product.h"
#include "ops/fused/fused_activation.h"
#include "ops/onnx/quantised/block_quantisation.h"

namespace tensorgraft::gpu {
namespace {

Array with_last_axes_swapped(Array array) {
  std::swap(array.shape.back(), array.shape.end()[-2]);
  std::swap(array.strides.back(), array.strides.end()[-2]);
  return array;
}

Array with_axis_at(Array array, int position) {
  array.shape.insert(array.shape.begin() + position, 1);
  array.strides.insert(array.strides.begin() + position, 1);
  return array;
}

/// As one matrix, if it can be walked so.
std::optional<Array> as_matrix(Array array) {
  if (array.dtype == DType::kUndefined) return array;
  const std::optional<int64_t> stride = array.merged_stride(0, array.rank() - 1);
  if (!stride) return std::nullopt;
  const int64_t rows = element_count(IntSpan(array.shape).first(array.rank() - 1));
  return Array{{array.dtype, {rows, array.shape.back()}, {*stride, array.strides.back()}}, array.place};
}

Array rows_of(Binding& b, size_t input) {
  const std::optional<Array> matrix = as_matrix(b->input(input));
  return matrix ? *matrix : as_matrix(b->dense_input(input)).value_or(Array());
}

Array output_rows(Binding& b) {
  return as_matrix(b->narrow_output(0, row_major(static_cast<int>(b->output_shape().size()))))
      .value_or(Array());
}

/// The right operand, with each column's terms together if it is a constant.
Operand right_operand(Lowering& l, bool is_transposed) {
  l.multiplies(0);
  Ints order = row_major(std::max(l.rank(1), 0));
  if (!is_transposed && order.size() >= 2) std::swap(order.back(), order.end()[-2]);
  return l.weight(1, std::move(order));
}

Bind lower_dense(Lowering& l) {
  const bool is_transposed = l.get_bool("transpose_weight");
  const Epilogue epilogue = {
      .scale = l.get_float("scale"), .is_gated = l.get_bool("gated"), .activation = fused_activation(l)};
  return [=, weight = right_operand(l, is_transposed)](Binding& b) {
    const Array w = weight.as_it_lies(b);
    Product product = {rows_of(b, 0), is_transposed ? w : with_last_axes_swapped(w)};
    product.depth = product.a.shape.back();
    product.keeps_weight_wide = weight.is_wide();
    product.epilogue = epilogue;
    product.epilogue.bias = b->input(2);
    product.epilogue.residual = rows_of(b, 3);
    product.out = output_rows(b);
    product.emit(b);
    return true;
  };
}

Bind lower_matmul(Lowering& l) {
  const DType dtype = l.node().input(0)->type.dtype;
  if (!l.node().is("MatMulInteger") && !is_float(dtype) && dtype != DType::kInt32) return nullptr;
  return [weight = right_operand(l, false)](Binding& b) {
    Product product = {b->input(0), weight.as_it_lies(b)};
    product.depth = product.a.shape.back();
    product.keeps_weight_wide = weight.is_wide();
    product.a_zero = b->input(2);
    product.b_zero = b->input(3);
    if (product.a_zero.rank() == 1) product.a_zero = along_axis(product.a_zero, 0, 2);
    const bool has_row_zeros = product.a_zero.dtype != DType::kUndefined && product.a_zero.size() > 1;
    if (product.b.rank() == 2 && !has_row_zeros) {
      product.a = rows_of(b, 0);
      product.out = output_rows(b);
    } else {
      Ints order = b->preferred_order();
      if (!order.empty() && order.back() != std::ssize(order) - 1)
        order = row_major(static_cast<int>(order.size()));
      product.out = b->narrow_output(0, order);
      if (product.b.rank() == 1) {
        product.b = with_axis_at(product.b, 1);
        product.out = with_axis_at(product.out, product.out.rank());
      }
      if (product.a.rank() == 1) {
        product.a = with_axis_at(product.a, 0);
        product.out = with_axis_at(product.out, product.out.rank() - 1);
      }
    }
    product.b = with_last_axes_swapped(product.b);
    product.emit(b);
    return true;
  };
}

Bind lower_gemm(Lowering& l) {
  if (l.rank(0) != 2 || l.rank(1) != 2) return nullptr;
  return [weight = right_operand(l, l.get_bool("transB"))](Binding& b) {
    const Call& call = b.call();
    Product product = {b->input(0), weight.as_it_lies(b)};
    if (call.get_bool("transA")) product.a = with_last_axes_swapped(product.a);
    if (!call.get_bool("transB")) product.b = with_last_axes_swapped(product.b);
    product.depth = product.a.shape.back();
    product.keeps_weight_wide = weight.is_wide();
    product.epilogue = {.scale = call.get_float("alpha"), .residual_scale = call.get_float("beta")};
    if (product.epilogue.residual_scale != 0) product.epilogue.residual = b->input(2);
    product.out = output_rows(b);
    product.emit(b);
    return true;
  };
}

Bind lower_matmul_nbits(Lowering& l) {
  using enum BlockQuantisation::Input;
  // Inference gives the output a type only if the weights can be read.
  if (l.has_input(kGroups) || !l.has_output(0)) return nullptr;
  const BlockQuantisation layout(l);
  const WeightPtr given_zeros = l.has_input(kZeroPoints) ? l.node().input(kZeroPoints)->constant() : nullptr;
  if ((l.has_input(kZeroPoints) && !given_zeros) || !std::has_single_bit<uint64_t>(layout.bits) ||
      layout.bits < 2 || !std::has_single_bit<uint64_t>(layout.block_size) || layout.block_size < 4)
    return nullptr;
  const SlotValue zeros = given_zeros ? l.upload(layout.zero_points(given_zeros->tensor())) : SlotValue();
  l.multiplies(kInput);
  return [layout, zeros](Binding& b) {
    const Ints shape = {layout.columns, layout.column_bytes()};
    Product product = {rows_of(b, kInput),
                       {{DType::kUInt8, shape, dense_strides(shape)}, b->dense_input(kCodes).place}};
    product.depth = layout.depth;
    product.blocks = {layout.bits, layout.block_size, b->dense_input(kScales),
                      zeros.device != nullptr ? b->hold(zeros) : Array()};
    if (const Array bias = b->dense_input(kBias); bias.dtype != DType::kUndefined)
      product.epilogue.bias = {{bias.dtype, {layout.columns}, {1}}, bias.place};
    product.out = output_rows(b);
    product.emit(b);
    return true;
  };
}

}  // namespace

void add_matmul_steps(StepTable& table) {
  table.add("Dense", StepTable::kFloats, lower_dense, kOwnDomain);
  table.add("MatMul", StepTable::kNumbers, lower_matmul);
  table.add("MatMulInteger", StepTable::kNumbers, lower_matmul);
  table.add("Gemm", StepTable::kFloats, lower_gemm);
  table.add("MatMulNBits", StepTable::kFloats, lower_matmul_nbits, kMicrosoftDomain);
}

}  // namespace tensorgraft::gpu
