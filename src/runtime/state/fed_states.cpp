#include "runtime/state/fed_states.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/fail.h"
#include "ops/fused/attention_parts.h"
#include "rewrite/operands.h"
#include "runtime/state/append.h"

namespace tensorgraft {
namespace {

using In = AttentionInputs;

/// For each attention node, the appends that make its keys and its values.
using Readers = std::map<Node*, std::array<const Node*, 2>>;

/// Notes the attention nodes that read `value` as their input `role`. False if anything else reads it.
bool collect_readers(const Node& append, const Value& value, In::Input role, Readers& readers) {
  const std::vector<Use> uses = element_uses(value);
  return std::all_of(uses.begin(), uses.end(), [&](const Use& use) {
    Node& node = *use.node;
    if (role == In::kValues && node.is("Transpose")) {
      return permutation_of(node) == Ints{0, 1, 3, 2} && node.output() != nullptr &&
             collect_readers(append, *node.output(), In::kKeys, readers);
    }
    if (!node.is("FusedAttention", kOwnDomain) || use.index != role || value.type.dtype != DType::kFloat32)
      return false;
    readers[&node][role == In::kKeys ? 0 : 1] = &append;
    return true;
  });
}

}  // namespace

FedStates::FedStates(const Block& main, const std::vector<StatePorts>& ports) {
  const Values& inputs = main.inputs();
  const std::vector<Port>& outputs = main.ports();
  for (const StatePorts& names : ports) {
    const auto input = std::find_if(inputs.begin(), inputs.end(),
                                    [&](const Value* one) { return one->name == names.input; });
    const auto output = std::find_if(outputs.begin(), outputs.end(),
                                     [&](const Port& one) { return one.name == names.output; });
    if (input == inputs.end() || output == outputs.end())
      fail("the model needs the input '{}' and the output '{}'", names.input, names.output);
    feeds.push_back(
        {static_cast<size_t>(input - inputs.begin()), static_cast<size_t>(output - outputs.begin())});
  }
}

void FedStates::open(Block& main, const Placement& placement) {
  takes_pieces = true;
  Readers readers;
  for (Feed& feed : feeds) {
    const Value* past = main.inputs()[feed.input];
    Value* present = main.outputs()[feed.output];
    Node* append = present->producer();
    feed.is_in_place = append != nullptr && may_append_in_place(*append) && append->input(0) == past &&
                       !appends_in_place(*append) && present->type.rank() == 4 &&
                       (Call(*append).get_int("axis") + 4) % 4 == kAxis;
    takes_pieces = takes_pieces && feed.is_in_place;
    if (!feed.is_in_place) continue;
    main.set_output(feed.output, Emitter(main, nullptr, append->label())("Shape", {present}));
    takes_pieces = takes_pieces && element_uses(*past).size() == 1 &&
                   collect_readers(*append, *present, In::kValues, readers);
    Value* pool = main.add_input("", Type::of(past->type.dtype, Dims(4, Dim::unknown())));
    append_in_place(*append, pool, main.add_input("", Type::of(DType::kInt64, Dims(4, Dim::unknown()))));
    feed.memory = &placement.memory_of(*append);
  }
  for (const auto& [attention, appends] : readers)
    takes_pieces = takes_pieces && appends[0] != nullptr && appends[1] != nullptr;
  if (!takes_pieces) return;
  for (const auto& [attention, appends] : readers) {
    Values inputs = attention->inputs();
    inputs.resize(In::kCount);
    for (const Node* append : appends)
      inputs.insert(inputs.end(), {append->input(AppendInputs::kPool), append->input(AppendInputs::kTable)});
    attention->set_inputs(inputs);
  }
}

}  // namespace tensorgraft
