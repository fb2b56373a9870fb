#include "rewrite/raise_opset.h"

#include <algorithm>

#include "ops/call.h"
#include "ops/emitter.h"
#include "ops/infer_types.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

constexpr int kOldestRaised = 11;
constexpr int64_t kIrWithAttention = 11;

bool is_older(const Node& node, std::string_view type, int version) {
  return node.is(type) && node.op.version < version;
}

void check_can_be_raised(const Node& node) {
  const bool is_lost = node.op.version < kOldestRaised || is_older(node, "GroupNormalization", 21) ||
                       (is_older(node, "BatchNormalization", 14) && node.outputs().size() > 1) ||
                       (node.is("Resize") && Call(node).has("coordinate_transformation_mode") &&
                        Call(node).get_string("coordinate_transformation_mode") == "tf_half_pixel_for_nn");
  if (!is_lost) return;
  fail(ErrorKind::kUnsupported,
       "{}: cannot raise this {} from opset {} to {}; export the model with a newer opset", node.path(),
       node.op.type, node.op.version, kOpsetWithAttention);
}

void drop_attribute(Node& node, std::string_view name) {
  std::erase_if(node.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
}

void set_input(Node& node, size_t index, Value* value) {
  Values inputs = node.inputs();
  inputs.resize(std::max(inputs.size(), index + 1));
  inputs[index] = value;
  node.set_inputs(inputs);
}

void list_as_second_input(Node& node, std::string_view name) {
  if (node.attribute(name) == nullptr) return;
  if (const Ints& list = Call(node).get_ints(name); !list.empty())
    set_input(node, 1, Emitter(node).ints(list));
  drop_attribute(node, name);
}

/// The older Softmax and its relatives work on all the axes from their own on.
void restate_on_one_axis(Node& node) {
  const int64_t axis = Call(node).get_int("axis");
  Value* x = node.input(0);
  if (axis == -1 || (x->type.shape && axis == x->type.rank() - 1)) return node.set_attribute({"axis", -1});
  Emitter e(node);
  Value* rows = e(node.op.type, {e("Flatten", {x}, {{"axis", axis}})});
  node.op.type = "Reshape";
  node.set_inputs({rows, e("Shape", {x})});
  node.attributes = {{"allowzero", 1}};
}

void restate(Node& node) {
  const auto among = [&](std::initializer_list<std::string_view> types, int version) {
    return std::any_of(types.begin(), types.end(), [&](auto type) { return is_older(node, type, version); });
  };
  if (among({"Squeeze", "Unsqueeze"}, 13) || node.op.type.starts_with("Reduce"))
    list_as_second_input(node, "axes");
  if (among({"Softmax", "LogSoftmax", "Hardmax"}, 13)) restate_on_one_axis(node);
  if (is_older(node, "Split", 18)) {
    list_as_second_input(node, "split");
    if (node.input(1) == nullptr) node.set_attribute({"num_outputs", node.outputs().size()});
  }
  if (is_older(node, "Dropout", 12)) drop_attribute(node, "ratio");
  if (is_older(node, "Resize", 13) && node.input(3) != nullptr) set_input(node, 2, nullptr);
  if (is_older(node, "RoiAlign", 16)) {
    node.set_attribute({"coordinate_transformation_mode", std::string("output_half_pixel")});
  }
  if (is_older(node, "DFT", 20)) {
    set_input(node, 2, Emitter(node).integer(Call(node).get_int("axis")));
    drop_attribute(node, "axis");
  }
  if (is_older(node, "GridSample", 20) && node.attribute("mode") != nullptr) {
    const std::string& mode = Call(node).get_string("mode");
    if (mode.starts_with("bi")) node.set_attribute({"mode", mode.substr(2)});
  }
}

}  // namespace

void raise_to_opset_with_attention(Model& model) {
  std::vector<Node*> older;
  model.main.for_each_node([&](Node& node) {
    if (!node.op.domain.empty() || node.op.version >= kOpsetWithAttention) return;
    check_can_be_raised(node);
    older.push_back(&node);
  });
  if (!older.empty()) infer_types(model.main);
  for (Node* node : older) {
    if (find_op(*node) != nullptr) restate(*node);
    node->op.version = kOpsetWithAttention;
  }
  for (Opset& opset : model.info.opsets) {
    if (opset.domain.empty()) opset.version = std::max(opset.version, kOpsetWithAttention);
  }
  model.info.ir_version = std::max(model.info.ir_version, kIrWithAttention);
}

}  // namespace tensorgraft
