// Operators that only pick or join elements give the same codes whether they come before a QuantizeLinear or
// after it. These rules move them onto the codes. What is left between two tensors of codes then cancels, or
// becomes a table.

#include <algorithm>

#include "ops/call.h"
#include "ops/onnx/images/resize_geometry.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/fusions/quantised_nodes.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr const char* kPass = "qdq";

/// The coding of a QuantizeLinear, unless its codes are about to be made unsigned, which a move would
/// prevent.
std::optional<Coding> settled_coding(const Node& quantiser) {
  return can_be_unsigned(quantiser) ? std::nullopt : Coding::of(quantiser);
}

Value* quantised(Emitter& e, Value* x, const Coding& coding) {
  return e("QuantizeLinear", {x, coding.emit_scale(e), coding.emit_zero(e)});
}

Value* dequantised(Emitter& e, Value* codes, const Coding& coding) {
  return e("DequantizeLinear", {codes, coding.emit_scale(e), coding.emit_zero(e)});
}

/// A copy of the node that reads `codes`.
Node* applied_to(Emitter& e, const Node& node, Value* codes) {
  Values inputs = node.inputs();
  inputs[0] = codes;
  // An old MaxPool does not take integers.
  if (node.is("MaxPool")) return e("MaxPool", inputs, node.attributes)->producer();
  return e.add(node.op, inputs, node.is("Split") ? node.outputs().size() : 1, node.attributes);
}

Rule same_codes() {
  const Pattern codes = any();
  const Pattern x = op("DequantizeLinear", {codes}).shared();
  return {kPass, op("QuantizeLinear", {x}), [=](Match& m, Emitter&) -> Replacement {
            const std::optional<Coding> coding = Coding::of(m.root());
            return coding && coding == Coding::of(m.node(x)) ? m[codes] : nullptr;
          }};
}

bool only_picks(const Node& node) {
  if (!node.is("Resize") && !node.is("Upsample")) return true;
  const Call call(node);
  return resizes_to_nearest(call) &&
         call.get_string("coordinate_transformation_mode") != "tf_crop_and_resize";
}

Rule quantise_before_picking() {
  const Pattern x = op("DequantizeLinear").shared();
  Pattern picked = op_with(kReshape, {x});
  for (const char* type : {"MaxPool", "Transpose", "Resize", "Upsample", "DepthToSpace", "SpaceToDepth"})
    picked = picked | op(type, {x});
  return {kPass, op("QuantizeLinear", {picked}), [=](Match& m, Emitter& e) -> Replacement {
            const std::optional<Coding> coding = settled_coding(m.root());
            const Node& node = *m.root().input(0)->producer();
            if (!coding || !Coding::of(m.node(x)) || !only_picks(node)) return nullptr;
            return applied_to(e, node, quantised(e, m[x], *coding))->output();
          }};
}

Rule quantise_before_joining() {
  const Pattern joined = op("Concat");
  return {kPass, op("QuantizeLinear", {joined}), [=](Match& m, Emitter& e) -> Replacement {
            const std::optional<Coding> coding = settled_coding(m.root());
            if (!coding) return nullptr;
            Values inputs = m.node(joined).inputs();
            for (Value*& input : inputs) input = quantised(e, input, *coding);
            return e.add(m.node(joined).op, inputs, 1, m.node(joined).attributes)->output();
          }};
}

/// These take a part, so the change of scale comes after them.
Rule cut_before_decoding() {
  const Pattern codes = any();
  const Pattern x = op("DequantizeLinear", {codes}).shared();
  return {kPass, op("Split", {x}) | op("Slice", {x}), [=](Match& m, Emitter& e) -> Replacement {
            const auto is_quantised = [](const Value* part) {
              return part != nullptr &&
                     std::all_of(part->uses().begin(), part->uses().end(), [](const Use& use) {
                       return use.index == 0 && use.node->is("QuantizeLinear");
                     });
            };
            const std::optional<Coding> coding = Coding::of(m.node(x));
            const Values& outputs = m.root().outputs();
            if (!coding || !std::all_of(outputs.begin(), outputs.end(), is_quantised)) return nullptr;
            Values parts = applied_to(e, m.root(), m[codes])->outputs();
            for (Value*& part : parts) part = dequantised(e, part, *coding);
            return parts;
          }};
}

/// A table of embeddings stays in codes, and only the rows that are read are dequantised.
Rule gather_before_decoding() {
  const Pattern codes = any();
  const Pattern table = op("DequantizeLinear", {codes});
  return {kPass, op("Gather", {table}), [=](Match& m, Emitter& e) -> Replacement {
            const std::optional<Coding> coding = Coding::of(m.node(table));
            if (!coding) return nullptr;
            return dequantised(e, e("Gather", {m[codes], m.root().input(1)}, m.root().attributes), *coding);
          }};
}

}  // namespace

void add_code_movement_rules(Rules& rules) {
  rules.insert(rules.end(), {same_codes(), quantise_before_picking(), quantise_before_joining(),
                             cut_before_decoding(), gather_before_decoding()});
}

}  // namespace tensorgraft
