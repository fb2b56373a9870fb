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

Value* add_integers(Block& main, Dims shape) {
  return main.add_input("", Type::of(DType::kInt64, std::move(shape)));
}

Value* add_pool(Block& main, const Value& entries) {
  return main.add_input("", Type::of(entries.type.dtype, unknown_dims(4)));
}

/// The attention nodes that read one group of feeds.
class Readers {
 public:
  explicit Readers(Block& main)
      : table(add_integers(main, unknown_dims(4))), ends_(add_integers(main, {Dim::unknown(), 1, 1, 1})) {}

  /// Notes those that read `value`, which comes from feed `index`. False if anything else reads it.
  bool collect(size_t index, const Value& value, In::Input role = In::kValues) {
    const std::vector<Use> uses = element_uses(value);
    return std::all_of(uses.begin(), uses.end(), [&](const Use& use) {
      Node& node = *use.node;
      if (role == In::kValues && node.is("Transpose")) {
        return permutation_of(node) == Ints{0, 1, 3, 2} && node.output() != nullptr &&
               collect(index, *node.output(), In::kKeys);
      }
      if (!node.is("FusedAttention", kOwnDomain) || use.index != role ||
          value.type.dtype != DType::kFloat32 || node.output() == nullptr || node.output()->type.rank() != 4)
        return false;
      feeds_[&node][role == In::kKeys ? 0 : 1] = index;
      return true;
    });
  }

  bool have_keys_and_values() const {
    return std::ranges::all_of(feeds_,
                               [](const auto& reader) { return reader.second[0] && reader.second[1]; });
  }

  /// `knows_ends` tells for each feed whether the model itself stops at each row's end.
  void connect(const Values& pools, const std::vector<bool>& knows_ends) const {
    for (const auto& [attention, feeds] : feeds_) {
      Values inputs = attention->inputs();
      inputs.resize(In::kCount);
      Value*& ends = inputs[In::kEnds];
      if (ends == nullptr || !knows_ends[*feeds[0]])
        ends = ends != nullptr ? Emitter(*attention)("Min", {ends, ends_}) : ends_;
      for (const std::optional<size_t>& feed : feeds) inputs.insert(inputs.end(), {pools[*feed], table});
      attention->set_inputs(inputs);
    }
  }

  Value* const table;

 private:
  Value* ends_;
  /// For each node, the feeds of its keys and its values.
  std::map<Node*, std::array<std::optional<size_t>, 2>> feeds_;
};

void open_growing(Block& main, const Placement& placement, FedStates::Group& group) {
  Value* starts = add_integers(main, unknown_dims(1));
  Value* length = add_integers(main, {1});
  Readers readers(main);
  Values pools;
  std::vector<bool> knows_ends;
  group.takes_pieces = true;
  for (FedStates::Feed& feed : group.feeds) {
    Value* past = main.inputs()[feed.input];
    Value* present = main.outputs()[feed.output];
    Node* append = present->producer();
    feed.takes_pool = append != nullptr && may_append_in_place(*append) && append->input(0) == past &&
                      !appends_in_place(*append) && present->type.rank() == 4 &&
                      (Call(*append).get_int("axis") + 4) % 4 == FedStates::kAxis;
    group.takes_pieces = group.takes_pieces && feed.takes_pool;
    if (!feed.takes_pool) continue;
    main.set_output(feed.output, Emitter(main, nullptr, append->label())("Shape", {present}));
    group.takes_pieces =
        group.takes_pieces && element_uses(*past).size() == 1 && readers.collect(pools.size(), *present);
    knows_ends.push_back(append->input(AppendInputs::kStarts) != nullptr);
    if (!knows_ends.back()) append->set_inputs({past, append->input(AppendInputs::kAdded), starts, length});
    append_in_place(*append, pools.emplace_back(add_pool(main, *past)), readers.table);
    feed.memory = &placement.memory_of(*append);
  }
  group.takes_pieces = group.takes_pieces && readers.have_keys_and_values();
  if (group.takes_pieces) readers.connect(pools, knows_ends);
}

void open_sources(Block& main, const Placement& placement, FedStates::Group& group) {
  Readers readers(main);
  group.takes_pieces = true;
  for (size_t i = 0; i < group.feeds.size(); ++i) {
    const Value* value = main.inputs()[group.feeds[i].input];
    group.takes_pieces = readers.collect(i, *value) && group.takes_pieces;
    // A view runs wherever its input lies, so the node after it decides.
    for (std::vector<Use> uses; value != nullptr && !(uses = element_uses(*value)).empty();) {
      const Node& reader = *uses[0].node;
      const bool is_view = reader.is("Transpose") || reader.is("Reshape");
      if (!is_view && !reader.is_return()) group.feeds[i].memory = &placement.memory_of(reader);
      value = is_view ? reader.output() : nullptr;
    }
  }
  group.takes_pieces = group.takes_pieces && readers.have_keys_and_values();
  if (!group.takes_pieces) return;
  Values pools;
  for (FedStates::Feed& feed : group.feeds) {
    pools.push_back(add_pool(main, *main.inputs()[feed.input]));
    feed.takes_pool = true;
  }
  readers.connect(pools, std::vector<bool>(pools.size()));
}

}  // namespace

FedStates::FedStates(const Block& main, const std::vector<StatePorts>& ports) {
  const Values& inputs = main.inputs();
  const std::vector<Port>& outputs = main.ports();
  for (const StatePorts& names : ports) {
    const auto input = std::ranges::find(inputs, names.input, &Value::name);
    const auto output = std::ranges::find(outputs, names.output, &Port::name);
    if (input == inputs.end() || (output == outputs.end() && !names.output.empty()))
      fail("the model needs the input '{}' and the output '{}'", names.input, names.output);
    (names.output.empty() ? sources : growing)
        .feeds.push_back(
            {static_cast<size_t>(input - inputs.begin()), static_cast<size_t>(output - outputs.begin())});
  }
}

void FedStates::open(Block& main, const Placement& placement) {
  if (growing.feeds.empty()) return;
  is_open = true;
  open_growing(main, placement, growing);
  if (!sources.feeds.empty()) open_sources(main, placement, sources);
}

}  // namespace tensorgraft
