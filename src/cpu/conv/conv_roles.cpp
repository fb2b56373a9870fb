#include "cpu/conv/conv_roles.h"

#include <algorithm>

#include "cpu/conv/packed_filters.h"
#include "cpu/conv/planar_lines.h"
#include "cpu/conv/separable_step.h"
#include "kernels/conv/depthwise.h"
#include "rewrite/operands.h"

namespace tensorgraft {

ConvRole role_of(const Node& node) {
  if (!node.is("FusedConv", kOwnDomain) || node.output() == nullptr || node.input(1) == nullptr)
    return ConvRole::kNone;
  const WeightPtr& weight = node.input(1)->constant();
  if (!weight || weight->dtype() != DType::kFloat32 || weight->shape().size() < 3 || weight->size() == 0)
    return ConvRole::kNone;
  const Shape& shape = weight->shape();
  try {
    const Call call(node);
    const auto list = [&](const char* name, int64_t usual) {
      return call.has(name) && !call.get_ints(name).empty() ? call.get_ints(name) : Ints{usual};
    };
    const auto is_all = [&](const char* name, int64_t usual) {
      const Ints values = list(name, usual);
      return std::count(values.begin(), values.end(), usual) == std::ssize(values);
    };
    const int64_t groups = call.get_int("group");
    const int64_t step = list("strides", 1).back();
    if (!is_all("dilations", 1)) return ConvRole::kNone;
    const bool is_planar = shape.size() == 4;
    if (is_planar && groups == shape[0] && shape[1] == 1 && DepthwiseLine::supports(step, groups))
      return are_finite(weight->tensor().data<float>().data(), weight->size()) ? ConvRole::kDepthwise
                                                                               : ConvRole::kNone;
    Ints grouped = shape;
    grouped.insert(grouped.begin(), 1);
    if (groups != 1 || PackedFilters::form_of(grouped) == PackedFilters::Form::kDots) return ConvRole::kNone;
    if (weight->size() == shape[0] * shape[1] && is_all("strides", 1) && is_all("pads", 0))
      return ConvRole::kPointwise;
    return is_planar && shape[1] < PlanarLines::kFewChannels && step <= 2 ? ConvRole::kFirstLayer
                                                                          : ConvRole::kNone;
  } catch (const Error&) {
    // A malformed node is left to its own step, which says what is wrong.
    return ConvRole::kNone;
  }
}

std::string why_kept_apart(const Node& node, const Node& reader) {
  if (node.input(SeparableBlock::kResidual) != nullptr) return fmt::format("{} has a residual", node.label());
  for (const Use& use : node.output()->uses()) {
    if (use.node != &reader || use.index != 0) return describe_other_use(*node.output(), use);
  }
  return {};
}

}  // namespace tensorgraft
