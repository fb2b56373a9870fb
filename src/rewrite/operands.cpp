#include "rewrite/operands.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

std::optional<double> uniform_element(const Weight& weight) {
  const DType dtype = weight.dtype();
  if (!is_float(dtype) && !is_integer(dtype) && dtype != DType::kBool) return std::nullopt;
  if (weight.size() == 0 || bits_of(dtype) < 8) return std::nullopt;
  // Stops at the first difference, so a real weight stays all but unread.
  const std::byte* bytes = weight.unaligned_bytes();
  const size_t width = size_of(dtype);
  if (std::memcmp(bytes, bytes + width, (weight.size() - 1) * width) != 0) return std::nullopt;
  Tensor first(dtype, {});
  std::memcpy(first.bytes(), bytes, width);
  return to_vector<double>(first)[0];
}

/// Whether `value` counts up from zero or more, as positions do.
bool is_ascending_range(const Value* value) {
  while (value != nullptr && value->producer() != nullptr && has_trait(*value->producer(), kReshape)) {
    value = value->producer()->input(0);
  }
  const Node* range = made_by(value, "Range");
  return range != nullptr && ints_of(range->input(0)) >= Ints{0} && ints_of(range->input(2)) > Ints{0};
}

std::optional<double> uniform_value_within(const Value* value, int depth_left) {
  if (value == nullptr || depth_left == 0) return std::nullopt;
  if (const WeightPtr& weight = value->constant()) return uniform_element(*weight);
  if (value->outer() != nullptr) return uniform_value_within(value->outer(), depth_left - 1);
  const Node* node = value->producer();
  if (node == nullptr || value->index() != 0) return std::nullopt;
  if (node->is("ConstantOfShape")) {
    const Attribute* fill = node->attribute("value");
    if (fill == nullptr) return 0.0;
    return fill->get<WeightPtr>() != nullptr ? uniform_element(**fill->get<WeightPtr>()) : std::nullopt;
  }
  // This is how Hugging Face's models write a mask that hides nothing.
  if (node->is("GreaterOrEqual") && is_ascending_range(node->input(0)) &&
      uniform_value_within(node->input(1), depth_left - 1) == 0.0) {
    return 1.0;
  }
  if (!node->is("Where") && !node->is("Expand") && !has_trait(*node, kReshape)) return std::nullopt;
  const std::optional<double> first = uniform_value_within(node->input(0), depth_left - 1);
  if (!first || !node->is("Where")) return first;
  return uniform_value_within(node->input(*first != 0 ? 1 : 2), depth_left - 1);
}

}  // namespace

std::optional<double> scalar_of(const Value* value) {
  if (value == nullptr) return std::nullopt;
  const WeightPtr& weight = value->constant();
  if (!weight || weight->size() != 1 || !is_float(weight->dtype())) return std::nullopt;
  return uniform_element(*weight);
}

std::optional<double> uniform_value(const Value* value) {
  constexpr int kDeepestSearch = 8;
  return uniform_value_within(value, kDeepestSearch);
}

std::optional<Ints> ints_of(const Value* value) {
  if (value == nullptr) return std::nullopt;
  const WeightPtr& weight = value->constant();
  if (!weight || !is_tracked(weight->dtype(), weight->size())) return std::nullopt;
  return to_vector<int64_t>(weight->tensor());
}

std::optional<Ints> list_of(const Node& node, std::string_view attribute, size_t input) {
  if (node.attribute(attribute) != nullptr) return Call(node).get_ints(attribute);
  return node.input(input) != nullptr ? ints_of(node.input(input)) : Ints();
}

std::optional<Ints> pads_of(const Node& pad) {
  const int rank = pad.input(0)->type.rank();
  const std::optional<Ints> given = list_of(pad, "pads", 1);
  if (rank < 0 || !given) return std::nullopt;
  if (pad.input(3) == nullptr) return given->size() == 2 * rank ? given : std::nullopt;
  const std::optional<Ints> axes = ints_of(pad.input(3));
  if (!axes || given->size() != 2 * axes->size()) return std::nullopt;
  Ints pads(2 * static_cast<size_t>(rank));
  for (size_t i = 0; i < axes->size(); ++i) {
    const int axis = normalize_axis((*axes)[i], rank);
    pads[axis] = (*given)[i];
    pads[rank + axis] = (*given)[axes->size() + i];
  }
  return pads;
}

std::optional<Ints> permutation_of(const Node& transpose) {
  const int rank = transpose.output()->type.rank();
  if (rank < 0) return std::nullopt;
  Ints order(rank);
  std::iota(order.rbegin(), order.rend(), 0);
  if (transpose.attribute("perm") == nullptr) return order;
  const Ints& given = Call(transpose).get_ints("perm");
  if (!std::is_permutation(given.begin(), given.end(), order.begin(), order.end())) return std::nullopt;
  return given;
}

Node* made_by(const Value* value, std::string_view type) {
  Node* node = value != nullptr ? value->producer() : nullptr;
  return node != nullptr && node->is(type) ? node : nullptr;
}

bool same_shape(const Value* a, const Value* b) { return a->type.shape && a->type.shape == b->type.shape; }

bool is_per_channel(const Value* value, const Value* target, int axis) {
  const WeightPtr& weight = value->constant();
  if (!weight || !target->type.shape || weight->dtype() != target->type.dtype) return false;
  const Dims& shape = *target->type.shape;
  const int rank = target->type.rank();
  const int missing = rank - static_cast<int>(weight->shape().size());
  if (axis < 0) axis += rank;
  if (missing < 0 || axis < 0 || axis >= rank || !shape[axis].is_constant()) return false;
  for (int i = missing; i < rank; ++i) {
    const int64_t size = weight->shape()[i - missing];
    if (size != 1 && (i != axis || shape[axis] != size)) return false;
  }
  const std::vector<double> elements = to_vector<double>(weight->tensor());
  return std::all_of(elements.begin(), elements.end(), [](double x) { return std::isfinite(x); });
}

Value* channel_list(Emitter& e, Value* value, int64_t channels) {
  const Tensor tensor = value->constant()->tensor();
  if (tensor.size() != channels) return e("Expand", {e.constant(tensor.reshaped({1})), e.ints({channels})});
  return tensor.rank() == 1 ? value : e.constant(tensor.reshaped({channels}));
}

bool is_small_bias(const Value* bias, std::span<const double> factors) {
  if (!bias->constant()) return false;
  const std::vector<double> elements = to_vector<double>(bias->constant()->tensor());
  for (size_t i = 0; i < elements.size(); ++i) {
    if (!(std::abs(elements[i] * factors[i % factors.size()]) <= kLargestFoldedBias)) return false;
  }
  return true;
}

std::optional<Ints> reshape_target(const Dims& from, const Dims& to) {
  if (product(from) != product(to)) return std::nullopt;
  Ints target(to.size());
  int free_sizes = 0;
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i].is_constant() && to[i].value() > 0) {
      target[i] = to[i].value();
    } else if (i >= from.size() || from[i] != to[i]) {
      target[i] = -1;
      ++free_sizes;
    }
  }
  // Beside a copied size, which may be zero, a -1 could not be worked out.
  const bool copies = std::find(target.begin(), target.end(), 0) != target.end();
  if (free_sizes > (copies ? 0 : 1)) return std::nullopt;
  return target;
}

std::string describe_other_use(const Value& value, const Use& use) {
  const std::string what =
      value.name.empty() ? "the result of " + value.producer()->label() : "'" + value.name + "'";
  if (use.node->is_return()) return fmt::format("{} is also an output", what);
  return fmt::format("{} is also read by {}", what, use.node->label());
}

}  // namespace tensorgraft
