// Views that stand between a layer and its epilogue, and so would keep the two apart.

#include "ops/call.h"
#include "ops/fused/fused_activation.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

/// A causal convolution is often padded at both ends, and its last results are then cut off.
Rule slice_into_conv() {
  const Pattern conv = op("Conv", {any(), constant()}) | op("FusedConv", {}, kOwnDomain);
  return {"slice_into_conv", op("Slice", {conv}), [=](Match& m, Emitter& e) -> Replacement {
            const Node& slice = m.root();
            const Node& node = m.node(conv);
            const Call call(node);
            const std::optional<Ints> ends = list_of(slice, "ends", 2);
            const std::optional<Ints> axes = list_of(slice, "axes", 3);
            const int rank = m[conv]->type.rank();
            if (list_of(slice, "starts", 1) != Ints{0} || !ends || ends->size() != 1 || !axes ||
                axes->size() != 1 || (slice.input(4) != nullptr && ints_of(slice.input(4)) != Ints{1}) ||
                rank < 3)
              return nullptr;
            const int axis = normalize_axis((*axes)[0], rank);
            const Dim& size = m[conv]->type.shape->at(axis);
            const int64_t end = (*ends)[0];
            const int64_t cut = end < 0              ? -std::max<int64_t>(end, -INT32_MAX)
                                : size.is_constant() ? size.value() - end
                                                     : 0;
            if (axis < 2 || cut <= 0 || node.input(3) != nullptr || !node.input(1)->constant() ||
                !call.has("pads") || call.get_string("auto_pad") != "NOTSET")
              return nullptr;
            const auto along = [&](const char* name) {
              return call.has(name) ? call.get_ints(name).at(axis - 2) : 1;
            };
            Ints pads = call.get_ints("pads");
            int64_t& after = pads.at(rank - 4 + axis);
            if (along("strides") != 1 || after < cut)
              return m.refuse("the Slice cuts more than the padding adds");
            after -= cut;
            const int64_t reach = (node.input(1)->constant()->shape()[axis] - 1) * along("dilations");
            if (size.is_constant() ? size.value() <= cut : pads[axis - 2] + after < reach)
              return m.refuse("the Slice may leave nothing");
            Attributes attributes = node.attributes;
            std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "pads"; });
            attributes.emplace_back("pads", std::move(pads));
            Node* shorter = e.add(node.op, node.inputs(), 1, attributes);
            shorter->name = node.name;
            return shorter->output();
          }};
}

/// Keras adds the bias of a projection after it has split the result into heads.
Rule bias_before_reshape() {
  const Pattern product = op("Dense", {}, kOwnDomain);
  const Pattern split = op("Reshape", {product});
  const Pattern bias = constant();
  return {"dense", split + bias, [=](Match& m, Emitter& e) -> Replacement {
            const Ints& sizes = m[bias]->constant()->shape();
            if (!same_shape(m[split], m.result()) || m[product]->type.rank() < 1) return nullptr;
            const Dims& shape = *m[split]->type.shape;
            if (Dims(shape.end() - std::ssize(sizes), shape.end()) != to_dims(sizes) ||
                m[product]->type.shape->back() != element_count(sizes))
              return nullptr;
            const Node& dense = m.node(product);
            Node* copy = e.add(dense.op, dense.inputs(), 1, dense.attributes);
            copy->name = dense.name;
            Value* sum = e("Add", {copy->output(), e("Reshape", {m[bias], e.ints({-1})})});
            const Node& reshape = m.node(split);
            return e.add(reshape.op, {sum, reshape.input(1)}, 1, reshape.attributes)->output();
          }};
}

/// Whether `value` is made, through a few views that nothing else reads, by a layer that could activate it.
bool comes_from_bare_layer(const Value* value, int views_left = 3) {
  const Node* node = value->producer();
  if (node == nullptr || value->uses().size() != 1) return false;
  if (node->is("Transpose") || node->is("Reshape"))
    return views_left > 0 && comes_from_bare_layer(node->input(0), views_left - 1);
  if (node->is("Dense", kOwnDomain) || node->is("FusedConv", kOwnDomain))
    return Call(*node).get_string("activation").empty();
  return node->is("GroupNormalization");
}

Rule activation_before_view() {
  const Pattern x = any();
  const Pattern view = op("Transpose", {x}) | op("Reshape", {x});
  return {"activation_before_view", op("", {view}), [=](Match& m, Emitter& e) -> Replacement {
            if (m[x]->type.dtype != DType::kFloat32 || !comes_from_bare_layer(m[x]) ||
                activation_attributes(m.root()).empty() || !same_shape(m[view], m.result()))
              return nullptr;
            Value* result = m[x];
            for (const Node* node : {&m.root(), &m.node(view)}) {
              Values inputs = node->inputs();
              inputs[0] = result;
              result = e.add(node->op, inputs, 1, node->attributes)->output();
            }
            return result;
          }};
}

}  // namespace

void add_past_views_rules(Rules& rules) {
  rules.insert(rules.end(), {slice_into_conv(), bias_before_reshape(), activation_before_view()});
}

}  // namespace tensorgraft
