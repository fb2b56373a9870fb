// Whatever a QDQ model computes from one tensor of codes, element by element, has 256 possible results. The
// same nodes, applied to a constant of every code, fold to a table of those.

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/call.h"
#include "ops/registry.h"
#include "rewrite/fusions/fusions.h"
#include "rewrite/fusions/quantised_nodes.h"

namespace tensorgraft {
namespace {

/// Enough for any activation that is written out. It also bounds the search.
constexpr int kMostNodes = 16;

class Tabulator {
 public:
  /// The codes on which `value` alone depends, or null.
  Value* source_of(const Value* value) { return has_one_source(value) ? source_ : nullptr; }

  /// What `value` is for each code, in the order of their bytes.
  Value* emit_table(Emitter& e, Value* value) const {
    if (value == nullptr) return nullptr;
    if (value->constant()) return e.constant(value->constant()->tensor().reshaped({}));
    const Node& node = *value->producer();
    Values inputs = node.inputs();
    if (!node.is("DequantizeLinear")) {
      for (Value*& input : inputs) input = emit_table(e, input);
    } else if (const Node* lookup = lookup_behind(node)) {
      inputs[0] = lookup->input(1);
    } else {
      Tensor codes(source_->type.dtype, {256});
      auto* bytes = reinterpret_cast<uint8_t*>(codes.bytes());
      std::iota(bytes, bytes + codes.size(), 0);
      inputs[0] = e.constant(std::move(codes));
    }
    return e.add(node.op, inputs, 1, node.attributes)->output();
  }

 private:
  static const Node* lookup_behind(const Node& decoder) {
    const Node* node = decoder.input(0)->producer();
    return node != nullptr && node->is("QuantisedLookup", kEngineDomain) ? node : nullptr;
  }

  bool has_one_source(const Value* value) {
    if (value == nullptr) return true;
    if (value->constant()) return value->constant()->size() == 1;
    const Node* node = value->producer();
    if (node == nullptr || ++nodes_ > kMostNodes || node->outputs().size() != 1) return false;
    if (node->is("DequantizeLinear")) {
      if (!Coding::of(*node)) return false;
      const Node* lookup = lookup_behind(*node);
      Value* codes = (lookup != nullptr ? lookup : node)->input(0);
      const Value* earlier = std::exchange(source_, codes);
      return earlier == nullptr || earlier == codes;
    }
    return has_trait(*node, kElementwise) && is_pure(*node) &&
           std::all_of(node->inputs().begin(), node->inputs().end(),
                       [&](const Value* input) { return has_one_source(input); });
  }

  Value* source_ = nullptr;
  int nodes_ = 0;
};

Replacement look_up(Match& m, Emitter& e) {
  const std::optional<Coding> coding = Coding::of(m.root());
  Tabulator tabulator;
  Value* source = coding ? tabulator.source_of(m.root().input(0)) : nullptr;
  if (source == nullptr || source->constant()) return nullptr;
  // A constant of one element may still raise the rank.
  if (source->type.rank() < 0 || source->type.rank() != m.result()->type.rank()) return nullptr;
  Value* table = e("QuantizeLinear",
                   {tabulator.emit_table(e, m.root().input(0)), coding->emit_scale(e), coding->emit_zero(e)});
  return e.add({std::string(kEngineDomain), "QuantisedLookup", 1}, {source, table})->output();
}

/// A Concat looks codes up as it copies them.
Replacement look_up_while_joining(Match& m, Emitter& e) {
  Values inputs;
  bool has_table = false;
  for (Value* part : m.root().inputs()) {
    const Node* lookup = part->producer();
    const bool joins =
        lookup != nullptr && lookup->is("QuantisedLookup", kEngineDomain) && part->uses().size() == 1;
    inputs.insert(inputs.end(), {joins ? lookup->input(0) : part, joins ? lookup->input(1) : nullptr});
    has_table = has_table || joins;
  }
  if (!has_table) return nullptr;
  return e
      .add({std::string(kEngineDomain), "QuantisedConcat", 1}, inputs, 1,
           {{"axis", Call(m.root()).get_int("axis")}})
      ->output();
}

}  // namespace

void add_code_lookup_rules(Rules& rules) {
  rules.push_back({"code_lookup", pattern::op("QuantizeLinear"), look_up});
  rules.push_back({"code_lookup", pattern::op("Concat"), look_up_while_joining});
}

}  // namespace tensorgraft
