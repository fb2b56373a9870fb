#include "flow/batching/row_wise.h"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "ops/call.h"
#include "ops/fused/attention_parts.h"
#include "rewrite/operands.h"

namespace tensorgraft::flow {
namespace {

bool is_one_of(const Node& node, std::initializer_list<std::string_view> types) {
  return node.op.domain.empty() && std::ranges::find(types, node.op.type) != types.end();
}

bool varies(const Value* value) { return value != nullptr && !value->constant(); }

/// A node whose varying inputs and results all have `leading` axes of rows, of the same sizes.
class Rows {
 public:
  Rows(const Node& node, int leading) : node_(node), call_(node), leading_(leading) {}

  bool are_kept_apart() const {
    if (node_.is("Dense", kOwnDomain))
      return only_vary({0, kResidual}) && broadcasts(kResidual) && spares(-1);
    if (node_.is("FusedConv", kOwnDomain)) {
      return only_vary({0, kResidual}) && broadcasts(kResidual) && spares(1);
    }
    if (node_.is("FusedAttention", kOwnDomain)) {
      // Its last three axes are the heads, the queries and the keys.
      return !call_.has_input(AttentionInputs::kRowBias) && all_broadcast() && leading_ + 3 <= rank();
    }
    if (node_.is("MatMulNBits", kMicrosoftDomain)) return only_vary({0}) && spares(-1);
    if (!node_.op.domain.empty()) return false;
    // Before opset 7, operands are aligned by attributes.
    if (call_.op().has(kElementwise)) return all_broadcast() && !call_.has("broadcast");
    if (call_.op().has(kReshape)) return node_.outputs().size() == 1 && varies(node_.input(0));
    if (node_.is("MatMul"))
      return all_broadcast() && spares(varies(node_.input(1)) ? -2 : -1) && has_matrix();
    if (node_.is("Gemm")) return only_vary({0, 2}) && broadcasts(2) && spares(1) && !call_.get_bool("transA");
    if (node_.is("Concat"))
      return std::ranges::all_of(node_.inputs(), varies) && spares(call_.get_int("axis"));
    return only_vary({0}) && keeps_rows_of_one_input();
  }

 private:
  static constexpr size_t kResidual = 3;

  bool keeps_rows_of_one_input() const {
    if (is_one_of(node_, {"Conv", "ConvTranspose", "AveragePool", "MaxPool", "GlobalAveragePool",
                          "GlobalMaxPool", "InstanceNormalization", "GroupNormalization", "LRN"})) {
      // The indices that a MaxPool can give count over the whole batch.
      return node_.outputs().size() == 1 && spares(1);
    }
    if (is_one_of(node_, {"LayerNormalization", "RMSNormalization"}))
      return spares(call_.get_int("axis")) && all_broadcast();
    if (is_one_of(node_, {"Softmax", "LogSoftmax", "LpNormalization", "ArgMax", "ArgMin", "Gather", "Split"}))
      return spares(call_.get_int("axis"));
    if (is_one_of(node_, {"ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2"}))
      return spares(list_of(node_, "axes", 1));
    if (node_.is("Slice")) return spares(list_of(node_, "axes", 3));
    if (node_.is("Transpose")) {
      const Ints order = permutation_of(node_).value_or(Ints());
      for (int axis = 0; axis < leading_; ++axis) {
        if (axis >= std::ssize(order) || order[axis] != axis) return false;
      }
      return true;
    }
    return false;
  }

  int rank() const { return node_.output()->type.rank(); }
  bool has_matrix() const {
    return varies(node_.input(1)) || node_.input(1)->constant()->shape().size() == 2;
  }

  bool only_vary(std::initializer_list<size_t> inputs) const {
    for (size_t input = 0; input < call_.input_count(); ++input) {
      if (varies(node_.input(input)) && std::ranges::find(inputs, input) == inputs.end()) return false;
    }
    return varies(node_.input(0));
  }

  /// Whether an axis of the first input lies within a row.
  bool spares(int64_t axis) const {
    const int given = node_.input(0)->type.rank();
    return varies(node_.input(0)) && (axis < 0 ? axis + given : axis) >= leading_ && leading_ < given;
  }

  bool spares(const std::optional<Ints>& axes) const {
    return axes && !axes->empty() &&
           std::ranges::all_of(*axes, [this](int64_t axis) { return spares(axis); });
  }

  /// Whether broadcasting gives each row of the result the same row of this input, or the same constant.
  bool broadcasts(size_t input) const {
    const Value* value = node_.input(input);
    if (value == nullptr) return true;
    if (varies(value)) return value->type.rank() == rank();
    const Shape& shape = value->constant()->shape();
    const int64_t reaching = std::max<int64_t>(0, std::ssize(shape) - (rank() - leading_));
    return std::ssize(shape) <= rank() &&
           std::all_of(shape.begin(), shape.begin() + reaching, [](int64_t size) { return size == 1; });
  }

  bool all_broadcast() const {
    const size_t count = node_.is("MatMul") && !varies(node_.input(1)) ? 1 : call_.input_count();
    for (size_t input = 0; input < count; ++input) {
      if (!broadcasts(input)) return false;
    }
    return true;
  }

  const Node& node_;
  tensorgraft::Call call_;
  int leading_;
};

}  // namespace

Dims row_axes(const Value& value) {
  const Type& type = value.type;
  if (!type.is_tensor() || type.dtype == DType::kUndefined || type.rank() < 1) return {};
  Dims axes = *type.shape;
  while (axes.size() > 1 && axes.back().is_constant()) {
    if (axes.back().value() == 0) return {};
    axes.pop_back();
  }
  return axes;
}

bool is_row_wise(const Node& node) {
  if (node.output() == nullptr || !node.bodies().empty()) return false;
  const tensorgraft::Call call(node);
  const Dims axes = row_axes(*node.output());
  if (axes.empty() || call.op().has(kRandom)) return false;
  // A reshape's target is in the type of its result.
  const size_t operands = call.op().has(kReshape) ? 1 : call.input_count();
  const auto agrees = [&](const Value* value) { return !varies(value) || row_axes(*value) == axes; };
  const std::span inputs(node.inputs().data(), operands);
  return std::ranges::any_of(inputs, varies) && std::ranges::all_of(inputs, agrees) &&
         std::ranges::all_of(node.outputs(), agrees) &&
         Rows(node, static_cast<int>(axes.size())).are_kept_apart();
}

bool is_product(const Node& node) {
  return (node.is("Dense", kOwnDomain) || node.is("FusedConv", kOwnDomain) ||
          node.is("MatMulNBits", kMicrosoftDomain) ||
          is_one_of(node, {"MatMul", "Gemm", "Conv", "ConvTranspose"})) &&
         !varies(node.input(1));
}

}  // namespace tensorgraft::flow
