#include "rewrite/raise_opset.h"

#include <algorithm>

#include "core/arrays/convert.h"
#include "edit/scopes.h"
#include "ir/validate.h"
#include "ops/call.h"
#include "ops/emitter.h"
#include "ops/infer_types.h"
#include "ops/known_opsets.h"
#include "ops/registry.h"
#include "rewrite/fused_functions.h"
#include "rewrite/inline_functions.h"
#include "rewrite/opset.h"
#include "rewrite/targets.h"
#include "tensorgraft/opset.h"

namespace tensorgraft {
namespace {

/// Before this version, arithmetic broadcasts only when an attribute tells it to.
constexpr int kOldestRaised = 7;

/// The version of the file format that came with an operator set.
int64_t ir_version_of(int opset) {
  constexpr std::pair<int, int64_t> kArrivals[] = {{28, 14}, {25, 13}, {24, 12}, {23, 11}, {21, 10},
                                                   {19, 9},  {15, 8},  {12, 7},  {11, 6},  {10, 5}};
  for (const auto& [first, version] : kArrivals) {
    if (opset >= first) return version;
  }
  return 4;
}

/// One node on its way to a newer operator set.
class Raised {
 public:
  Raised(Node& node, int opset) : node_(node), opset_(opset), e_(node) {}

  /// Why the node has no form under that set; empty if it has one.
  std::string_view obstacle() const {
    if (node_.op.version < kOldestRaised) return "its rules of broadcasting were others";
    if (find_op(node_) == nullptr) return {};
    const Call call(node_);
    check_signature(call);
    if (crosses("GroupNormalization", 21)) return "its scale is one for each group";
    if (crosses("MeanVarianceNormalization", 9)) return "it had other attributes";
    if (crosses("Scan", 9)) return "it has a batch axis";
    if (crosses("BatchNormalization", 9) && call.get_int("spatial") == 0) return "it is not spatial";
    if (crosses("BatchNormalization", 14) && node_.outputs().size() > 1) return "it is in training mode";
    if (crosses("Dropout", 10) && node_.output(1) != nullptr && !node_.output(1)->uses().empty())
      return "its mask is used";
    if ((crosses("Clip", 11) || crosses("Pad", 11)) && node_.input(0)->type.dtype == DType::kUndefined)
      return "the type of its input is unknown";
    if (crosses("Resize", 11) && !nearest_mode()) return "it is not known only to enlarge, or only to shrink";
    if (crosses("Resize", 13) && call.has("coordinate_transformation_mode") &&
        call.get_string("coordinate_transformation_mode") == "tf_half_pixel_for_nn") {
      return "tf_half_pixel_for_nn was dropped";
    }
    const Value* mask = crosses("Attention", 24) ? node_.input(3) : nullptr;
    if (mask != nullptr && mask->type.rank() != 0 && (!mask->type.shape || mask->type.shape->back() == 1))
      return "its mask may be broadcast along the keys";
    return {};
  }

  void restate() {
    if (find_op(node_) != nullptr) {
      restate_before_12();
      restate_from_12();
    }
    node_.op.version = opset_;
  }

 private:
  /// Whether the node is of this type, and passes that version on its way.
  bool crosses(std::string_view type, int version) const {
    return node_.is(type) && node_.op.version < version && opset_ >= version;
  }

  bool has(std::string_view name) const { return node_.attribute(name) != nullptr; }

  void drop(std::string_view name) {
    std::erase_if(node_.attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  }

  void set_input(size_t index, Value* value) {
    Values inputs = node_.inputs();
    inputs.resize(std::max(inputs.size(), index + 1));
    inputs[index] = value;
    node_.set_inputs(inputs);
  }

  void list_as_input(std::string_view name, size_t index) {
    if (!has(name)) return;
    if (const Ints& list = Call(node_).get_ints(name); !list.empty()) set_input(index, e_.ints(list));
    drop(name);
  }

  void number_as_input(std::string_view name, size_t index) {
    if (has(name)) set_input(index, e_.scalar(Call(node_).get_float(name), node_.input(0)));
    drop(name);
  }

  /// The first Resize takes the pixel before a position where it enlarges, and the one after where it
  /// shrinks.
  std::optional<std::string> nearest_mode() const {
    if (node_.is("Upsample") || Call(node_).get_string("mode") != "nearest") return "floor";
    const WeightPtr weight = node_.input(1) != nullptr ? weight_behind(*node_.input(1)) : nullptr;
    if (!weight) return std::nullopt;
    const std::vector<float> scales = to_vector<float>(weight->tensor());
    if (std::ranges::all_of(scales, [](float scale) { return scale >= 1; })) return "floor";
    if (std::ranges::all_of(scales, [](float scale) { return scale <= 1; })) return "ceil";
    return std::nullopt;
  }

  void restate_resize() {
    if (crosses("Upsample", 9)) {
      const std::vector<float>& scales = Call(node_).get_floats("scales");
      set_input(1, e_.constant(Tensor::of({static_cast<int64_t>(scales.size())}, scales)));
      drop("scales");
    }
    if (!crosses("Upsample", 10) && !crosses("Resize", 11)) return;
    const std::string rounding = *nearest_mode();
    if (Call(node_).get_string("mode") == "bilinear") node_.set_attribute({"mode", std::string("linear")});
    node_.op.type = "Resize";
    if (opset_ < 11) return;
    node_.set_inputs({node_.input(0), e_.constant(Tensor(DType::kFloat32, {0})), node_.input(1)});
    node_.set_attribute({"coordinate_transformation_mode", std::string("asymmetric")});
    node_.set_attribute({"nearest_mode", rounding});
  }

  void restate_before_12() {
    restate_resize();
    if (crosses("BatchNormalization", 9)) drop("spatial");
    if (crosses("Slice", 10)) {
      list_as_input("starts", 1);
      list_as_input("ends", 2);
      list_as_input("axes", 3);
    }
    if (crosses("TopK", 10)) {
      set_input(1, e_.ints({Call(node_).get_int("k")}));
      drop("k");
    }
    if (crosses("Clip", 11)) {
      number_as_input("min", 1);
      number_as_input("max", 2);
    }
    if (crosses("Pad", 11)) {
      list_as_input("pads", 1);
      number_as_input("value", 2);
    }
    if (crosses("Scatter", 11)) node_.op.type = "ScatterElements";
    if (crosses("OneHot", 11)) {
      // A negative index used to select nothing, and now counts from the back.
      Value* indices = e_.cast(node_.input(0), DType::kInt64);
      set_input(0, e_("Where", {e_("Less", {indices, e_.integer(0)}), e_.integer(INT32_MAX), indices}));
    }
  }

  /// The older Softmax and its relatives work on all the axes from their own on.
  void restate_on_one_axis() {
    const int64_t axis = Call(node_).get_int("axis");
    Value* x = node_.input(0);
    if (axis == -1 || (x->type.shape && axis == x->type.rank() - 1)) return node_.set_attribute({"axis", -1});
    Value* rows = e_(node_.op.type, {e_("Flatten", {x}, {{"axis", axis}})});
    node_.op.type = "Reshape";
    node_.set_inputs({rows, e_("Shape", {x})});
    node_.attributes.clear();
    if (opset_ >= 14) node_.set_attribute({"allowzero", 1});
  }

  void restate_from_12() {
    const std::string type = node_.op.type;
    if (crosses("Dropout", 12)) drop("ratio");
    if (crosses("Squeeze", 13) || crosses("Unsqueeze", 13) || crosses("ReduceSum", 13) ||
        (type.starts_with("Reduce") && crosses(type, 18))) {
      list_as_input("axes", 1);
    }
    if (crosses("Softmax", 13) || crosses("LogSoftmax", 13) || crosses("Hardmax", 13)) restate_on_one_axis();
    if (crosses("Split", 13)) list_as_input("split", 1);
    if (crosses("Split", 18) && node_.input(1) == nullptr)
      node_.set_attribute({"num_outputs", node_.outputs().size()});
    if (crosses("Resize", 13) && node_.input(3) != nullptr) set_input(2, nullptr);
    if (crosses("RoiAlign", 16))
      node_.set_attribute({"coordinate_transformation_mode", std::string("output_half_pixel")});
    if (crosses("DFT", 20)) {
      set_input(2, e_.integer(Call(node_).get_int("axis")));
      drop("axis");
    }
    if (crosses("GridSample", 20) && has("mode")) {
      const std::string& mode = Call(node_).get_string("mode");
      if (mode.starts_with("bi")) node_.set_attribute({"mode", mode.substr(2)});
    }
  }

  Node& node_;
  int opset_;
  Emitter e_;
};

}  // namespace

void raise_to_opset(Model& model, int opset) {
  std::vector<Node*> older;
  model.main.for_each_node([&](Node& node) {
    if (node.op.domain.empty() && node.op.version < opset) older.push_back(&node);
  });
  if (!older.empty()) infer_types(model.main);
  for (Node* node : older) {
    try {
      if (const std::string_view obstacle = Raised(*node, opset).obstacle(); !obstacle.empty()) {
        fail(ErrorKind::kUnsupported,
             "cannot raise this {} from opset {} to {}, as {}; export the model with a newer opset",
             node->op.type, node->op.version, opset, obstacle);
      }
    } catch (...) {
      rethrow_at(*node);
    }
  }
  for (Node* node : older) Raised(*node, opset).restate();
  for (Opset& own : model.info.opsets) {
    if (own.domain.empty()) own.version = std::max(own.version, opset);
  }
  if (!older.empty()) lower_to_opset(model.main, std::max(opset, default_opset(model)));
  model.info.ir_version = std::max(model.info.ir_version, ir_version_of(opset));
}

int raise_opset(const Graph& graph, int version) {
  Model& model = graph.model();
  const ModelLock lock(model);
  refuse_newer_opsets(model);
  const bool has_opset = std::ranges::count(model.info.opsets, "", &Opset::domain) > 0;
  const int old = has_opset ? default_opset(model) : version;
  if (version > kNewestOpset || version < 1)
    fail("there is no opset {}; the newest that TensorGraft knows is {}", version, kNewestOpset);
  if (version < old) fail("the model has opset {}, which cannot be lowered to {}", old, version);
  if (version == old) return old;
  validate(model.main);
  model.is_inferred = false;
  model.edit_cache.reset();
  inline_functions(model);
  // Such a file had to list each weight among its inputs. A newer one that does so lets callers replace it.
  const Values inputs = model.info.ir_version < ir_version_of(1) ? model.main.inputs() : Values();
  raise_to_opset(model, version);
  for (Value* input : inputs) {
    if (input->weight()) model.main.freeze_input(input);
  }
  infer_types(model.main);
  define_fused_operators(model, version);
  return old;
}

}  // namespace tensorgraft
