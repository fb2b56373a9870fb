#include "verify/stand_ins.h"

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

class StandIn {
 public:
  explicit StandIn(Node& node) : node_(node) {}

  /// Null for an operator that has none.
  Value* build() {
    const bool is_shaped = node_.is("RandomNormal") || node_.is("RandomUniform");
    if (is_shaped || node_.is("RandomNormalLike") || node_.is("RandomUniformLike")) {
      const Attribute* sizes = node_.attribute("shape");
      if (is_shaped && (sizes == nullptr || sizes->get<Ints>() == nullptr)) return nullptr;
      Value* shape = is_shaped ? list(*sizes->get<Ints>()) : add("Shape", {node_.input(0)});
      return add("ConstantOfShape", {shape}, {{"value", make_weight(Tensor::of<float>({1}, {typical()}))}});
    }
    if (node_.is("Bernoulli")) return add("Round", {node_.input(0)});
    if (!node_.is("Multinomial")) return nullptr;
    Value* likeliest = add("ArgMax", {node_.input(0)}, {{"axis", 1}});
    return add("Tile", {likeliest, list({1, Call(node_).get_int("sample_size")})});
  }

  Value* add(const char* type, const Values& inputs, Attributes attributes = {}) {
    Node* added = node_.block().add_node({"", type, kNewestOpset}, inputs, 1, &node_);
    added->name = node_.label();
    added->attributes = std::move(attributes);
    return added->output();
  }

 private:
  Value* list(const Ints& values) {
    return node_.block().add_constant("", make_weight(Tensor::of({std::ssize(values)}, values)));
  }

  /// Not the mean, as a zero would hide what the noise is multiplied by.
  float typical() const {
    const Call call(node_);
    if (node_.op.type.starts_with("RandomNormal")) return call.get_float("mean") + call.get_float("scale");
    return (call.get_float("low") + 3 * call.get_float("high")) / 4;
  }

  Node& node_;
};

}  // namespace

void stand_in_for_random(Block& block) {
  for (Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) stand_in_for_random(*body.block);
    Value* result = node->output();
    if (!has_trait(*node, kRandom) || result == nullptr) continue;
    if (node->is("Dropout") && node->input(2) != nullptr) node->set_inputs({node->input(0)});
    StandIn stand_in(*node);
    Value* made = stand_in.build();
    if (made == nullptr) continue;
    const Attribute* dtype = node->attribute("dtype");
    if (dtype != nullptr || result->type.dtype != DType::kUndefined) {
      made = stand_in.add(
          "Cast", {made},
          {dtype != nullptr ? Attribute("to", dtype->content) : Attribute("to", result->type.dtype)});
    } else {
      made = stand_in.add("CastLike", {made, node->input(0)});
    }
    made->name = result->name;
    result->replace_uses_with(made);
    block.erase(node);
  }
}

}  // namespace tensorgraft
