#include "formats/tensorflow/subgraph.h"

#include <algorithm>
#include <unordered_map>

#include "core/fail.h"
#include "core/memory/limits.h"

namespace tensorgraft::tensorflow {
namespace {

/// In a function, a result goes by its name in the operator's signature. These are the supported operators'
/// results that do not come first.
constexpr struct {
  std::string_view op_prefix;
  std::string_view result;
  size_t position;
} kLaterResults[] = {{"FusedBatchNorm", "batch_mean", 1},
                     {"FusedBatchNorm", "batch_variance", 2},
                     {"FusedBatchNorm", "reserve_space_1", 3},
                     {"FusedBatchNorm", "reserve_space_2", 4},
                     {"FusedBatchNorm", "reserve_space_3", 5},
                     {"Merge", "value_index", 1},
                     {"NonMaxSuppressionV4", "valid_outputs", 1},
                     {"NonMaxSuppressionV5", "selected_scores", 1},
                     {"NonMaxSuppressionV5", "valid_outputs", 2},
                     {"RefMerge", "value_index", 1},
                     {"RefSwitch", "output_true", 1},
                     {"Switch", "output_true", 1},
                     {"TensorArrayV3", "flow", 1},
                     {"TensorListPopBack", "tensor", 1},
                     {"TopK", "indices", 1},
                     {"Unique", "idx", 1}};

bool is_op(const NodeDef& node, std::string_view op) {
  return node.op == op || (node.op.starts_with("Ref") && node.op.substr(3) == op);
}

/// Which outermost frame each node lies in. An Enter lies in the frame that it enters, and an Exit in the one
/// that it leaves.
class FrameMap {
 public:
  struct Place {
    std::string_view frame;
    int depth = 0;
  };

  explicit FrameMap(const std::vector<NodeDef>& nodes) : places_(nodes.size()) {
    std::unordered_multimap<std::string_view, size_t> readers;
    std::vector<size_t> pending;
    std::vector<bool> is_placed(nodes.size());
    for (size_t i = 0; i < nodes.size(); ++i) {
      for (const TensorName& input : nodes[i].inputs) readers.emplace(input.node, i);
      for (const std::string_view name : nodes[i].control_inputs) readers.emplace(name, i);
      is_placed[i] = nodes[i].inputs.empty() && nodes[i].control_inputs.empty();
      if (is_placed[i]) pending.push_back(i);
    }
    while (!pending.empty()) {
      const size_t from = pending.back();
      pending.pop_back();
      Place after = places_[from];
      if (is_op(nodes[from], "Exit") && after.depth > 0) --after.depth;
      for (auto [at, end] = readers.equal_range(nodes[from].name); at != end; ++at) {
        const size_t reader = at->second;
        if (is_placed[reader]) continue;
        is_placed[reader] = true;
        pending.push_back(reader);
        Place& place = places_[reader] = after;
        if (is_op(nodes[reader], "Enter") && ++place.depth == 1)
          place.frame = nodes[reader].get_string("frame_name", "");
      }
    }
  }

  const Place& operator[](size_t node) const { return places_[node]; }

 private:
  std::vector<Place> places_;
};

/// One frame, on its way to a While node.
class LoopFrame {
 public:
  /// `is_own` is false for a node of a frame within this one.
  void add(const NodeDef& node, bool is_own) {
    members_.push_back(&node);
    if (is_own) own_.emplace(node.name, &node);
  }

  /// Adds the While node and its Exits, or else the members as they are.
  void emit(std::vector<NodeDef>& outer, int depth) {
    if (!find_variables()) {
      for (const NodeDef* member : members_) outer.push_back(*member);
      return;
    }
    NodeDef loop(condition_->name, "While");
    Subgraph body;
    const auto enter = [&](const NodeDef& node, std::string_view argument) {
      loop.inputs.push_back(node.inputs[0]);
      loop.control_inputs.insert(loop.control_inputs.end(), node.control_inputs.begin(),
                                 node.control_inputs.end());
      body.arguments.push_back(argument);
    };
    for (const Variable& variable : variables_) {
      enter(*variable.enter, variable.merge->name);
      body.results.push_back({variable.next->name});
    }
    std::vector<NodeDef> inner;
    for (const NodeDef* member : members_) {
      if (own(member->name, "Exit") != nullptr) {
        outer.emplace_back(member->name, "Identity").inputs = {
            {loop.name, *variable_behind(member->inputs[0])}};
        continue;
      }
      if (own(member->name, "Enter") != nullptr && member->get_bool("is_constant"))
        enter(*member, member->name);
      inner.push_back(inner_form(*member));
    }
    body.nodes = std::make_shared<const std::vector<NodeDef>>(with_loops(std::move(inner), depth + 1));
    loop.loop =
        std::make_shared<const WhileLoop>(WhileLoop{{body.nodes, body.arguments, {{loop.name}}}, body});
    outer.push_back(std::move(loop));
  }

 private:
  struct Variable {
    const NodeDef* enter;
    const NodeDef* merge;
    const NodeDef* next;
  };

  /// Null unless this frame itself has such a node, with an input.
  const NodeDef* own(std::string_view name, std::string_view op) const {
    const auto found = own_.find(name);
    return found != own_.end() && is_op(*found->second, op) && !found->second->inputs.empty() ? found->second
                                                                                              : nullptr;
  }

  /// The position of the variable that this Switch sends either to the body or to an Exit.
  std::optional<size_t> variable_behind(const TensorName& name) const {
    const NodeDef* gate = own(name.node, "Switch");
    if (gate == nullptr || gate->inputs.size() != 2 || gate->inputs[1].node != condition_->name) return {};
    const auto found = positions_.find(gate->inputs[0].node);
    return found != positions_.end() ? std::optional(found->second) : std::nullopt;
  }

  bool find_variables() {
    int conditions = 0;
    for (const NodeDef* member : members_) {
      if (own(member->name, "LoopCond") != nullptr) {
        condition_ = member;
        ++conditions;
      }
      if (own(member->name, "Merge") == nullptr || member->inputs.size() != 2) continue;
      for (const size_t first : {0, 1}) {
        const Variable variable = {own(member->inputs[first].node, "Enter"), member,
                                   own(member->inputs[1 - first].node, "NextIteration")};
        if (variable.enter == nullptr || variable.next == nullptr) continue;
        positions_.emplace(member->name, variables_.size());
        variables_.push_back(variable);
      }
    }
    return conditions == 1 && std::ranges::all_of(members_, [&](const NodeDef* member) {
             return own(member->name, "Exit") == nullptr || variable_behind(member->inputs[0]);
           });
  }

  /// Within a trip, the nodes that make up the loop only hand values on.
  NodeDef inner_form(const NodeDef& member) const {
    if (positions_.contains(member.name) || own(member.name, "Enter") != nullptr)
      return {member.name, "Placeholder"};
    NodeDef form = member;
    if (&member == condition_ || own(member.name, "NextIteration") != nullptr) form.op = "Identity";
    if (variable_behind({member.name})) {
      form.op = "IdentityN";
      form.inputs[1] = form.inputs[0];
    }
    return form;
  }

  std::vector<const NodeDef*> members_;
  std::unordered_map<std::string_view, const NodeDef*> own_;
  const NodeDef* condition_ = nullptr;
  std::vector<Variable> variables_;
  std::unordered_map<std::string_view, size_t> positions_;  ///< By the name of the Merge.
};

}  // namespace

std::vector<NodeDef> with_loops(std::vector<NodeDef> nodes, int depth) {
  if (std::ranges::none_of(nodes, [](const NodeDef& node) { return is_op(node, "Enter"); })) return nodes;
  if (depth >= kDeepestBody)
    fail(ErrorKind::kUnsupported, "loops nest over {} deep, which is the limit", kDeepestBody);
  const FrameMap places(nodes);
  std::map<std::string_view, LoopFrame> frames;
  std::vector<NodeDef> outer;
  for (size_t i = 0; i < nodes.size(); ++i) {
    places[i].depth == 0 ? outer.push_back(nodes[i])
                         : frames[places[i].frame].add(nodes[i], places[i].depth == 1);
  }
  for (auto& [name, frame] : frames) frame.emit(outer, depth);
  return outer;
}

Subgraph function_named(const GraphDef& graph, std::string_view name) {
  const auto found = graph.functions.find(name);
  if (found == graph.functions.end())
    fail(ErrorKind::kInvalidModel, "the graph lacks the function '{}'", name);
  FunctionDef function(found->second);
  std::unordered_map<std::string_view, std::string_view> ops;
  for (const NodeDef& node : function.nodes) ops.emplace(node.name, node.op);
  const auto resolve = [&](TensorName& tensor) {
    const size_t colon = tensor.node.find(':');
    if (colon == std::string_view::npos) return;
    const std::string_view result = tensor.node.substr(colon + 1);
    tensor.node = tensor.node.substr(0, colon);
    for (const auto& later : kLaterResults) {
      if (later.result == result && ops[tensor.node].starts_with(later.op_prefix))
        tensor.index += later.position;
    }
  };
  for (NodeDef& node : function.nodes) std::ranges::for_each(node.inputs, resolve);
  std::ranges::for_each(function.results, resolve);
  for (const std::string_view argument : function.arguments)
    function.nodes.emplace_back(argument, "Placeholder");
  return {std::make_shared<const std::vector<NodeDef>>(with_loops(std::move(function.nodes))),
          std::move(function.arguments), std::move(function.results), std::move(function.effects)};
}

std::vector<bool> Subgraph::unchanged_arguments() const {
  std::unordered_map<std::string_view, const NodeDef*> copies;
  for (const NodeDef& node : *nodes) {
    if (node.op == "Identity" || node.op == "IdentityN") copies.emplace(node.name, &node);
  }
  // A file may have a cycle of them. TensorFlow's own chains have about five.
  constexpr int kLongestChain = 64;
  std::vector<bool> unchanged;
  for (TensorName name : results) {
    for (int step = 0; step < kLongestChain; ++step) {
      const auto found = copies.find(name.node);
      if (found == copies.end() || name.index >= found->second->inputs.size()) break;
      name = found->second->inputs[name.index];
    }
    unchanged.push_back(unchanged.size() < arguments.size() && name.node == arguments[unchanged.size()]);
  }
  return unchanged;
}

}  // namespace tensorgraft::tensorflow
