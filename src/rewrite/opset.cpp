#include "rewrite/opset.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "ops/call.h"
#include "ops/registry.h"
#include "rewrite/fused_functions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

/// Before this version, arithmetic broadcasts only when an attribute tells it to.
constexpr int kOldestOpset = 7;
constexpr int kOpsetWithNegativeAxes = 11;

struct Arrival {
  std::string_view type;
  std::string_view attribute;  ///< Empty for the operator itself.
  int opset;
};

/// What came later than the registry's record, which accepts it at any version.
constexpr std::array<Arrival, 10> kArrivals = {{{"LayerNormalization", "", 17},
                                                {"Shape", "start", 15},
                                                {"Shape", "end", 15},
                                                {"Reshape", "allowzero", 14},
                                                {"Cast", "saturate", 19},
                                                {"Cast", "round_mode", 24},
                                                {"Split", "num_outputs", 18},
                                                {"TopK", "largest", 11},
                                                {"TopK", "sorted", 11},
                                                {"ScatterElements", "reduction", 16}}};

bool is_newer(const Node& node, int opset) { return node.op.domain.empty() && node.op.version > opset; }

const Op* record_at(const Node& node, int opset) { return Registry::get().find({"", node.op.type, opset}); }

bool is_missing_activation(const Node& node, int opset) {
  return (node.is("Gelu") || node.is("Swish") || node.is("HardSwish")) && record_at(node, opset) == nullptr;
}

[[noreturn]] void refuse(std::string_view what, int needed, int opset) {
  fail(ErrorKind::kUnsupported, "{} needs opset {}, and the model's is {}; raise-opset lifts it", what,
       needed, opset);
}

void become(Node& node, const char* type, const Values& inputs, Attributes attributes = {}) {
  node.op.type = type;
  node.set_inputs(inputs);
  node.attributes = std::move(attributes);
}

void drop_attribute(Node& node, std::string_view name) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

/// The factor by which the activation multiplies its input.
Value* gate_of(const Node& node, Emitter& e) {
  const Call call(node);
  Value* x = node.input(0);
  const auto times = [&](Value* value, double factor) {
    return factor == 1 ? value : e("Mul", {value, e.scalar(factor, x)});
  };
  if (node.is("HardSwish")) return e("HardSigmoid", {x}, {{"alpha", 1.0 / 6}, {"beta", 0.5}});
  if (node.is("Swish")) return e("Sigmoid", {times(x, call.get_float("alpha"))});
  Value* curve = nullptr;
  if (call.get_string("approximate") == "tanh") {
    Value* cubic = times(e("Pow", {x, e.scalar(3, x)}), 0.044715);
    curve = e("Tanh", {times(e("Add", {x, cubic}), std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = e("Erf", {e("Div", {x, e.scalar(std::numbers::sqrt2, x)})});
  }
  return times(e("Add", {curve, e.scalar(1, x)}), 0.5);
}

void gather_from_whole_shape(Node& shape, Emitter& e) {
  const int64_t rank = shape.input(0)->type.rank();
  if (rank < 0) return;
  const auto bound = [&](const char* name, int64_t fallback) {
    const int64_t given = shape.attribute(name) != nullptr ? Call(shape).get_int(name) : fallback;
    return std::clamp<int64_t>(given < 0 ? given + rank : given, 0, rank);
  };
  Ints axes(std::max<int64_t>(0, bound("end", rank) - bound("start", 0)));
  std::iota(axes.begin(), axes.end(), bound("start", 0));
  become(shape, "Gather", {e("Shape", {shape.input(0)}), e.ints(axes)});
}

/// Each of these three returns whether the node now has the form of the operator's older record.
bool axes_as_attribute(Node& node, int opset) {
  std::optional<Ints> axes = list_of(node, "axes", 1);
  if (!axes || node.attribute("noop_with_empty_axes") != nullptr) return false;
  const int rank = (node.is("Unsqueeze") ? node.output() : node.input(0))->type.rank();
  for (int64_t& axis : *axes) {
    if (axis >= 0 || opset >= kOpsetWithNegativeAxes) continue;
    if (rank < 0) return false;
    axis += rank;
  }
  node.set_inputs({node.input(0)});
  if (!axes->empty()) node.set_attribute({"axes", *axes});
  return true;
}

bool bounds_as_attributes(Node& clip) {
  constexpr double kLargest = std::numeric_limits<float>::max();
  const std::optional<double> low = clip.input(1) != nullptr ? scalar_of(clip.input(1)) : -kLargest;
  const std::optional<double> high = clip.input(2) != nullptr ? scalar_of(clip.input(2)) : kLargest;
  if (!low || !high || clip.input(0)->type.dtype == DType::kFloat64) return false;
  become(clip, "Clip", {clip.input(0)}, {{"min", *low}, {"max", *high}});
  return true;
}

/// The older Softmax flattens all axes from its own on, which is the same only for the last.
bool on_last_axis(Node& softmax) {
  const int64_t axis = Call(softmax).get_int("axis");
  if (axis != -1 && axis != softmax.input(0)->type.rank() - 1) return false;
  softmax.set_attribute({"axis", -1});
  return true;
}

bool take_older_form(Node& node, int opset) {
  if (node.is("Squeeze") || node.is("Unsqueeze") || node.op.type.starts_with("Reduce")) {
    return axes_as_attribute(node, opset);
  }
  return node.is("Clip") ? bounds_as_attributes(node) : node.is("Softmax") && on_last_axis(node);
}

void avoid_late_attributes(Node& node, int opset, Emitter& e) {
  if (node.is("Shape") && opset < 15 && !node.attributes.empty()) gather_from_whole_shape(node, e);
  if (node.is("Reshape") && opset < 14) {
    const std::optional<Ints> target = ints_of(node.input(1));
    if (target && std::count(target->begin(), target->end(), 0) == 0) drop_attribute(node, "allowzero");
  }
  const Attribute* attribute = node.attribute("axis");
  const int64_t* axis = attribute != nullptr ? attribute->get<int64_t>() : nullptr;
  if (opset < kOpsetWithNegativeAxes && axis != nullptr && *axis < 0) {
    const int rank = node.input(0)->type.rank();
    if (rank < 0) refuse("a negative axis", kOpsetWithNegativeAxes, opset);
    node.set_attribute({"axis", *axis + rank});
  }
}

void check_arrivals(const Node& node, int opset) {
  for (const auto& [type, attribute, needed] : kArrivals) {
    if (needed <= opset || !node.is(type)) continue;
    if (attribute.empty()) refuse(type, needed, opset);
    if (node.attribute(attribute) != nullptr) refuse(fmt::format("{}'s {}", type, attribute), needed, opset);
  }
}

}  // namespace

void lower_to_opset(Node& node, int opset) {
  if (!is_newer(node, opset)) return;
  if (opset < kOldestOpset) refuse("a new " + node.op.type, kOldestOpset, opset);
  const Node* const previous = node.previous();
  Emitter e(node);
  if (is_missing_activation(node, opset)) become(node, "Mul", {node.input(0), gate_of(node, e)});
  const Op& op = Call(node).op();
  const Op* older = record_at(node, opset);
  if (older != &op && (older == nullptr || !take_older_form(node, opset))) {
    refuse(node.op.type, op.first_version, opset);
  }
  avoid_late_attributes(node, opset, e);
  check_arrivals(node, opset);
  node.op.version = opset;
  for (Node* added = node.previous(); added != previous; added = added->previous()) {
    lower_to_opset(*added, opset);
  }
}

void lower_to_opset(Block& block, int opset) {
  block.for_each_node([&](Node& node) {
    try {
      lower_to_opset(node, opset);
    } catch (...) {
      rethrow_at(node);
    }
  });
}

void fit_to_limit(Node& node, const OpsetLimit& limit) {
  if (limit.version == 0) return;
  // Only to find out whether the function could be written.
  if (node.op.domain == kOwnDomain) define_fused(node, limit.version);
  if (!is_newer(node, limit.version)) return;
  if (!is_missing_activation(node, limit.version)) return lower_to_opset(node, limit.version);
  if (!limit.defers_activations) refuse(node.op.type, Call(node).op().first_version, limit.version);
}

}  // namespace tensorgraft
