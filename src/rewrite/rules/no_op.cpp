// Nodes that hand on an input as it is, and pairs of nodes that one can do.

#include <algorithm>

#include "core/arrays/dtypes.h"
#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

/// Drops a node in favour of its first input, if `holds`.
Rule no_op_if(const Pattern& node, bool (*holds)(const Node&)) {
  return {"no_ops", node, [=](Match& m, Emitter&) { return holds(m.root()) ? m.root().input(0) : nullptr; }};
}

bool keeps_shape(const Node& node) { return node.output() && same_shape(node.input(0), node.output()); }

bool keeps_dtype(const Node& node) {
  return node.output()->type.dtype != DType::kUndefined &&
         node.output()->type.dtype == node.input(0)->type.dtype;
}

/// A size of the target that is not known may fail to broadcast, and the node must then say so.
bool expands_nothing(const Node& node) {
  if (!keeps_shape(node)) return false;
  if (node.input(1)->constant()) return true;
  const std::optional<Dims>& target = node.input(1)->type.contents;
  const Dims& shape = *node.input(0)->type.shape;
  return target && target->size() <= shape.size() &&
         std::equal(target->rbegin(), target->rend(), shape.rbegin(), [](const Dim& wanted, const Dim& size) {
           return wanted.is_constant() || wanted == size;
         });
}

bool slices_everything(const Node& node) {
  const std::optional<Ints> steps = list_of(node, "steps", 4);
  return keeps_shape(node) && steps &&
         std::all_of(steps->begin(), steps->end(), [](int64_t step) { return step > 0; });
}

bool pads_nothing(const Node& node) {
  const std::optional<Ints> pads = pads_of(node);
  return pads && std::all_of(pads->begin(), pads->end(), [](int64_t pad) { return pad == 0; });
}

bool keeps_order(const Node& node) {
  const std::optional<Ints> order = permutation_of(node);
  return order && std::is_sorted(order->begin(), order->end());
}

bool drops_nothing(const Node& node) {
  const bool mask_is_used = node.output(1) != nullptr && !node.output(1)->uses().empty();
  return node.op.version >= 7 && !mask_is_used && (!node.input(2) || uniform_value(node.input(2)) == 0.0);
}

/// Whether broadcasting `x` with `other` gives the shape of `x`.
bool is_not_enlarged(const Value* x, const Value* other, const Value* result) {
  return other->type.rank() == 0 || same_shape(x, result);
}

Rule neutral_operand(const char* type, double neutral) {
  const Pattern x = any();
  const Pattern other = any();
  return {"no_ops", op(type, {x, other}), [=](Match& m, Emitter&) -> Replacement {
            // Adding zero turns -0 into 0, and subtracting -0 does too.
            if (neutral == 0 && (m[x]->type.dtype == DType::kUndefined || is_float(m[x]->type.dtype))) {
              return nullptr;
            }
            const bool holds =
                uniform_value(m[other]) == neutral && is_not_enlarged(m[x], m[other], m.result());
            return holds ? m[x] : nullptr;
          }};
}

Replacement settled_where(Match& m, Emitter&) {
  const std::optional<double> condition = uniform_value(m.root().input(0));
  if (!condition) return nullptr;
  Value* chosen = m.root().input(*condition != 0 ? 1 : 2);
  return same_shape(chosen, m.result()) ? chosen : nullptr;
}

Rule transpose_of_transpose() {
  const Pattern x = any();
  const Pattern inner = op("Transpose", {x}).shared();
  return {"merge_transposes", op("Transpose", {inner}), [=](Match& m, Emitter& e) -> Replacement {
            const std::optional<Ints> first = permutation_of(m.node(inner));
            std::optional<Ints> order = permutation_of(m.root());
            if (!first || !order || first->size() != order->size()) return nullptr;
            for (int64_t& axis : *order) axis = (*first)[axis];
            return e("Transpose", {m[x]}, {{"perm", *order}});
          }};
}

Rule reshape_of_reshape() {
  const Pattern x = any();
  return {"merge_reshapes", op_with(kReshape, {op_with(kReshape, {x}).shared()}),
          [=](Match& m, Emitter& e) -> Replacement {
            if (!m.result() || !m[x]->type.shape || !m.result()->type.shape) return nullptr;
            if (!m[x]->type.is_tensor() || m[x]->type.dtype != m.result()->type.dtype) return nullptr;
            const std::optional<Ints> target = reshape_target(*m[x]->type.shape, *m.result()->type.shape);
            return target ? e("Reshape", {m[x], e.ints(*target)}) : nullptr;
          }};
}

/// A Reshape of a Transpose has to copy. Splitting first leaves each part a view, whose own Reshape often
/// merges with the next one, as when a joint projection is split into queries, keys and values.
Rule split_before_reshape() {
  const Pattern x = op("Transpose").shared();
  const Pattern reshaped = op("Reshape", {x});
  return {
      "merge_reshapes", op("Split", {reshaped}), [=](Match& m, Emitter& e) -> Replacement {
        const Node& split = m.root();
        if (!m[x]->type.is_static() || !m[reshaped]->type.is_static()) return nullptr;
        const Dims& from = *m[x]->type.shape;
        const Dims& to = *m[reshaped]->type.shape;
        const int axis = normalize_axis(Call(split).get_int("axis"), m[reshaped]->type.rank());
        if (axis >= from.size() || !std::equal(to.begin(), to.begin() + axis + 1, from.begin()))
          return nullptr;
        Attributes attributes = split.attributes;
        std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "axis"; });
        attributes.emplace_back("axis", axis);
        Values parts = e.add(split.op, {m[x], split.input(1)}, split.outputs().size(), attributes)->outputs();
        for (size_t i = 0; i < parts.size(); ++i) {
          if (split.output(i) == nullptr || !split.output(i)->type.is_static()) return nullptr;
          parts[i] =
              e("Reshape", {parts[i], e.ints(to_ints(*split.output(i)->type.shape))}, {{"allowzero", 1}});
        }
        return parts;
      }};
}

/// Exporters spell `data[rows] = updates` with one index for each element. ScatterND copies whole rows.
Rule scatter_of_rows() {
  const Pattern data = any();
  const Pattern rows = any();
  const Pattern updates = any();
  return {"scatter_rows", op("ScatterElements", {data, op("Expand", {rows, any()}).shared(), updates}),
          [=](Match& m, Emitter& e) -> Replacement {
            const int rank = m[data]->type.rank();
            if (rank < 2 || m[rows]->type.rank() != rank || m[updates]->type.rank() != rank) return nullptr;
            const Node& scatter = m.root();
            const int64_t axis = Call(scatter).get_int("axis");
            if ((axis != 0 && axis != -rank) || m[rows]->type.dtype != DType::kInt64) return nullptr;
            for (int i = 1; i < rank; ++i) {
              if ((*m[rows]->type.shape)[i] != 1) return nullptr;
              if ((*m[updates]->type.shape)[i] != (*m[data]->type.shape)[i]) return nullptr;
            }
            // One index may stand for every row of the updates.
            Value* count = e("Gather", {e("Shape", {m[updates]}), e.ints({0})});
            Value* column = e("Flatten", {m[rows]});
            Value* indices = e("Expand", {column, e("Concat", {count, e.ints({1})}, {{"axis", 0}})});
            Attributes attributes = scatter.attributes;
            std::erase_if(attributes, [](const Attribute& attribute) { return attribute.name == "axis"; });
            return e
                .add({"", "ScatterND", scatter.op.version}, {m[data], indices, m[updates]}, 1, attributes)
                ->output();
          }};
}

}  // namespace

void add_no_op_rules(Rules& rules) {
  rules.push_back(no_op_if(op("Identity"), [](const Node&) { return true; }));
  rules.push_back(no_op_if(op("Cast") | op("CastLike"), keeps_dtype));
  rules.push_back(no_op_if(op("Dropout"), drops_nothing));
  rules.push_back(no_op_if(op_with(kReshape) | op("Tile"),
                           [](const Node& node) { return keeps_shape(node) && keeps_dtype(node); }));
  rules.push_back(no_op_if(op("Expand"), expands_nothing));
  rules.push_back(no_op_if(op("Concat"), [](const Node& node) { return node.inputs().size() == 1; }));
  rules.push_back(no_op_if(op("Slice"), slices_everything));
  rules.push_back(no_op_if(op("Pad"), pads_nothing));
  rules.push_back(no_op_if(op("Transpose"), keeps_order));
  for (const char* type : {"Mul", "Div", "And"}) rules.push_back(neutral_operand(type, 1));
  for (const char* type : {"Add", "Sub", "Or"}) rules.push_back(neutral_operand(type, 0));
  rules.push_back({"no_ops", op("Where"), settled_where});
  rules.push_back(transpose_of_transpose());
  rules.push_back(reshape_of_reshape());
  rules.push_back(split_before_reshape());
  rules.push_back(scatter_of_rows());
}

}  // namespace tensorgraft
