// A QuantisedDense or QuantisedConv takes in the nodes that follow it, one at a time, for as long as they fit
// table[quantise(activation(rounded(scale * sums + bias) + dequantised residual) * factor)].

#include "ops/fused/fused_activation.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/fusions/quantised_nodes.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

using namespace pattern;
using enum QuantisedProduct::Input;

constexpr const char* kPass = "quantised_epilogue";

/// Matches floats that a quantised product makes, either itself or through a DequantizeLinear of its codes.
struct FloatsOfProduct {
  const Pattern dense = op("QuantisedDense", {}, kEngineDomain);
  const Pattern conv = op("QuantisedConv", {}, kEngineDomain);
  const Pattern product = dense | conv;
  const Pattern decoded = op("DequantizeLinear", {product});
  const Pattern pattern = product | decoded;

  const Node& node(const Match& m) const { return m.node(m[dense] != nullptr ? dense : conv); }

  /// A constant as a list with an element for each column or channel. Null if it varies along another axis.
  Value* list_of_columns(const Match& m, Emitter& e, Value* value) const {
    const Value* result = node(m).output();
    const int axis = m[conv] != nullptr ? 1 : result->type.rank() - 1;
    if (!is_per_channel(value, result, axis)) return nullptr;
    return channel_list(e, value, result->type.shape->at(axis).value());
  }

  /// A product that makes those floats itself.
  std::optional<ProductDraft> draft(const Match& m, Emitter& e) const {
    ProductDraft draft(node(m));
    Values& inputs = draft.inputs;
    if (m[decoded] == nullptr) return inputs[kResultScale] == nullptr ? std::optional(draft) : std::nullopt;
    const std::optional<Coding> coding = Coding::of(m.node(decoded));
    if (!coding || !draft.ends_at_bias() || inputs[kResultScale] == nullptr) return std::nullopt;
    if (ints_of(inputs[kResultScale + 1]) != Ints{coding->zero}) return std::nullopt;
    if (const std::optional<double> scale = scalar_of(inputs[kResultScale]); scale != coding->scale) {
      // A QLinear operator has divided its factor by the result's scale, and then quantises by 1.
      const Value* bias = inputs[kBias];
      if (scale != 1 || (bias != nullptr && bias->type.dtype != DType::kInt32)) return std::nullopt;
      inputs[kScale] = e("Mul", {inputs[kScale], coding->emit_scale(e)});
    }
    inputs[kResultScale] = inputs[kResultScale + 1] = nullptr;
    draft.set_coding(e, kRoundingScale, *coding);
    return draft;
  }
};

Rule bias() {
  const FloatsOfProduct x;
  const Pattern addend = constant();
  return {kPass, x.product + addend, [=](Match& m, Emitter& e) -> Replacement {
            std::optional<ProductDraft> draft = x.draft(m, e);
            if (!draft || !draft->ends_at_bias() || draft->inputs[kBias] != nullptr) return nullptr;
            draft->inputs[kBias] = x.list_of_columns(m, e, m[addend]);
            return draft->inputs[kBias] != nullptr ? draft->emit(e) : nullptr;
          }};
}

/// A quantiser rounds a MatMul's result before the Add of its bias.
Rule bias_after_rounding() {
  const FloatsOfProduct x;
  const Pattern addend = constant();
  return {kPass, x.decoded + addend, [=](Match& m, Emitter& e) -> Replacement {
            std::optional<ProductDraft> draft = x.draft(m, e);
            if (!draft || m[x.dense] == nullptr || !is_per_channel(m[addend], m[x.decoded], -1))
              return nullptr;
            draft->inputs[kResidual] = channel_list(e, m[addend], m[x.decoded]->type.shape->back().value());
            return draft->emit(e);
          }};
}

Rule residual() {
  const FloatsOfProduct x;
  const Pattern addend = any();
  return {
      kPass, x.pattern + addend, [=](Match& m, Emitter& e) -> Replacement {
        std::optional<ProductDraft> draft = x.draft(m, e);
        if (!draft || draft->is_activated() || draft->inputs[kResidual] != nullptr) return nullptr;
        if (m.root().input(0) == m.root().input(1) || !same_shape(m.root().input(0), m.root().input(1)))
          return nullptr;
        draft->inputs[kResidual] = m[addend];
        const Node* decoder = made_by(m[addend], "DequantizeLinear");
        if (const std::optional<Coding> coding = decoder != nullptr ? Coding::of(*decoder) : std::nullopt) {
          draft->inputs[kResidual] = decoder->input(0);
          draft->set_coding(e, kResidualScale, *coding);
        }
        return draft->emit(e);
      }};
}

bool is_only_quantised(const Value* value) {
  return value != nullptr && value->uses().size() == 1 && Coding::of(*value->uses()[0].node);
}

bool is_clamp(const Node& node) { return node.is("Relu") || node.is("Clip"); }

Rule activation() {
  const FloatsOfProduct x;
  return {kPass, op("", {x.pattern}), [=](Match& m, Emitter& e) -> Replacement {
            const Attributes attributes = activation_attributes(m.root());
            // Between two tensors of codes, a table is quicker.
            if (m[x.decoded] != nullptr && is_only_quantised(m.result()) && !is_clamp(m.root()))
              return nullptr;
            std::optional<ProductDraft> draft = attributes.empty() ? std::nullopt : x.draft(m, e);
            if (!draft || draft->is_activated()) return nullptr;
            draft->attributes.insert(draft->attributes.end(), attributes.begin(), attributes.end());
            return draft->emit(e);
          }};
}

Rule quantised_result() {
  const FloatsOfProduct x;
  return {kPass, op("QuantizeLinear", {x.pattern}), [=](Match& m, Emitter& e) -> Replacement {
            std::optional<ProductDraft> draft = x.draft(m, e);
            const std::optional<Coding> coding = Coding::of(m.root());
            if (!draft || !coding) return nullptr;
            draft->set_coding(e, kResultScale, *coding);
            return draft->emit(e);
          }};
}

/// A quantiser may even out the next layer's inputs by a factor for each column.
Rule factor_and_quantised_result() {
  const FloatsOfProduct x;
  const Pattern factor = constant();
  return {kPass, op("QuantizeLinear", {x.product * factor}), [=](Match& m, Emitter& e) -> Replacement {
            std::optional<ProductDraft> draft = x.draft(m, e);
            const std::optional<Coding> coding = Coding::of(m.root());
            if (!draft || !coding) return nullptr;
            draft->inputs[kFactor] = x.list_of_columns(m, e, m[factor]);
            if (draft->inputs[kFactor] == nullptr) return nullptr;
            draft->set_coding(e, kResultScale, *coding);
            return draft->emit(e);
          }};
}

Rule table() {
  const FloatsOfProduct x;
  return {kPass, op("QuantisedLookup", {x.product}, kEngineDomain), [=](Match& m, Emitter& e) -> Replacement {
            if (m.root().input(0)->uses().size() > 1) return nullptr;
            ProductDraft draft(x.node(m));
            Value*& table = draft.inputs[kTable];
            table = table == nullptr ? m.root().input(1)
                                     : e("Gather", {m.root().input(1), e.cast(table, DType::kInt32)});
            return draft.emit(e);
          }};
}

/// The sums that no product could take in.
Rule quantised_sum() {
  const Pattern a = op("DequantizeLinear").shared();
  const Pattern b = op("DequantizeLinear").shared();
  const Pattern sum = a + b;
  const Pattern activated = op("", {sum});
  return {kPass, op("QuantizeLinear", {sum | activated}), [=](Match& m, Emitter& e) -> Replacement {
            Attributes attributes;
            if (m[activated] != nullptr) attributes = activation_attributes(m.node(activated));
            if ((m[activated] != nullptr && attributes.empty()) || !same_shape(m[a], m[b])) return nullptr;
            Values inputs;
            for (const Node* node : {&m.node(a), &m.node(b), &m.root()}) {
              const std::optional<Coding> coding = Coding::of(*node);
              if (!coding) return nullptr;
              if (node != &m.root()) inputs.push_back(node->input(0));
              inputs.insert(inputs.end(), {coding->emit_scale(e), coding->emit_zero(e)});
            }
            return e.add({std::string(kEngineDomain), "QuantisedAdd", 1}, inputs, 1, std::move(attributes))
                ->output();
          }};
}

}  // namespace

void add_quantised_epilogue_rules(Rules& rules) {
  rules.insert(rules.end(), {bias(), bias_after_rounding(), residual(), activation(), quantised_result(),
                             factor_and_quantised_result(), table(), quantised_sum()});
}

}  // namespace tensorgraft
