// A layer that quantises each row of its input by that row's largest magnitude, and scales the rows of its
// result back.

#include <algorithm>
#include <cmath>

#include "ops/call.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/fusions/quantised_nodes.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;

constexpr const char* kPass = "row_scales";

/// Whether `scales` is float32 with one element for each row of `x`, and a last axis of 1.
bool is_per_row(const Value* scales, const Value* x) {
  if (scales->type.dtype != DType::kFloat32 || x->type.rank() < 1) return false;
  Dims rows = x->type.shape.value_or(Dims{1});
  rows.back() = 1;
  return scales->type.shape == rows;
}

/// Whether only `reader` reads the value before `last`. It gives up if they are far apart.
bool is_first_read_by(const Value& value, const Node& reader, const Node& last) {
  constexpr int kFarthest = 64;
  const Node* node = value.producer()->next();
  for (int i = 0; i < kFarthest && node != &last; ++i, node = node->next()) {
    const Values operands = node->operands();
    if (node != &reader && std::count(operands.begin(), operands.end(), &value) > 0) return false;
  }
  return node == &last;
}

Rule quantised_rows() {
  const Pattern x = any();
  const Pattern largest = op("ReduceMax", {op("Abs", {x})});
  const Pattern factor = scalar();
  const Pattern least = scalar();
  const Pattern scales = op("Max", {largest * factor, least}).shared();
  const Pattern quotient = x / scales;
  return {kPass, op("QuantizeLinear", {quotient}), [=](Match& m, Emitter& e) -> Replacement {
            const std::optional<Coding> coding = Coding::of(m.root());
            if (!coding || coding->scale != 1 || m.node(scales).inputs().size() != 2) return nullptr;
            const std::optional<Ints> axes = list_of(m.node(largest), "axes", 1);
            if ((axes != Ints{-1} && axes != Ints{m[x]->type.rank() - 1}) || !is_per_row(m[largest], m[x]) ||
                !is_per_row(m[scales], m[x])) {
              return m.refuse("the scales are not one for each row");
            }
            const Attributes attributes = {{"factor", static_cast<float>(scalar_of(m[factor]).value_or(0))},
                                           {"least", static_cast<float>(scalar_of(m[least]).value_or(0))}};
            if (!(scalar_of(m[least]) > 0)) return m.refuse("a scale could be zero");
            if (!is_first_read_by(*m[scales], m.node(quotient), m.root()))
              return m.refuse("the scales are read before the codes are made");
            const Node* rows = e.add({std::string(kEngineDomain), "QuantisedRows", 1},
                                     {m[x], coding->emit_zero(e)}, 2, attributes);
            Replacement replacement = rows->output(0);
            replacement.others = {{m[scales], rows->output(1)}};
            return replacement;
          }};
}

Rule scale_rows_in_product() {
  const Pattern product = op("QuantisedDense", {}, kEngineDomain);
  const Pattern scales = any();
  return {kPass, product * scales, [=](Match& m, Emitter& e) -> Replacement {
            using enum QuantisedProduct::Input;
            ProductDraft draft(m.node(product));
            if (!is_per_row(m[scales], m[product]) || m[scales] == m[product] || !draft.ends_at_bias())
              return nullptr;
            for (const size_t input : {kBias, kRowScale, kResultScale}) {
              if (draft.inputs[input] != nullptr) return nullptr;
            }
            draft.inputs[kRowScale] = m[scales];
            return draft.emit(e);
          }};
}

}  // namespace

void add_row_scales_rules(Rules& rules) {
  rules.insert(rules.end(), {quantised_rows(), scale_rows_in_product()});
}

}  // namespace tensorgraft
