#include "formats/tensorflow/assertions.h"

#include <algorithm>
#include <unordered_set>

#include "core/fail.h"
#include "formats/tensorflow/subgraph.h"

namespace tensorgraft::tensorflow {
namespace {

bool is_check(const NodeDef& node) {
  return node.op == "Assert" || node.op == "CheckNumerics" || node.op == "EnsureShape";
}

const NodeDef* find(const NodesByName& nodes, std::string_view name) {
  // In a function, the name of a result follows that of the node.
  const auto found = nodes.find(name.substr(0, name.find(':')));
  return found != nodes.end() ? found->second : nullptr;
}

/// Calls `visit` once on each root, and on what each node reads or waits for if it returns true for that
/// node.
void walk_back(const NodesByName& nodes, std::vector<std::string_view> pending,
               FunctionRef<bool(const TensorName&)> is_fed, FunctionRef<bool(const NodeDef&)> visit) {
  std::unordered_set<const NodeDef*> seen;
  while (!pending.empty()) {
    const NodeDef* node = find(nodes, pending.back());
    pending.pop_back();
    if (node == nullptr || !seen.insert(node).second || !visit(*node)) continue;
    for (const TensorName& input : node->inputs) {
      if (!is_fed(input)) pending.push_back(input.node);
    }
    for (const std::string_view name : node->control_inputs) {
      if (!is_fed({name})) pending.push_back(name);
    }
  }
}

/// The tensor that Identity and Switch nodes hand on as `name`.
TensorName origin_of(const NodesByName& nodes, TensorName name, FunctionRef<bool(const TensorName&)> is_fed) {
  // A file may have a cycle of them.
  for (size_t steps = 0; steps < nodes.size() && !is_fed(name); ++steps) {
    const NodeDef* node = find(nodes, name.node);
    if (node == nullptr || node->inputs.empty() || (node->op != "Identity" && node->op != "Switch")) break;
    name = node->inputs[0];
  }
  return name;
}

class Search {
 public:
  Search(const GraphDef& graph, const NodesByName& nodes, FunctionRef<bool(const TensorName&)> is_fed)
      : graph_(graph), nodes_(nodes), is_fed_(is_fed) {}

  void visit(const NodeDef& node) {
    if (node.op == "Assert") {
      add_assert(node);
    } else if (is_check(node) || (calls_check(node) && !add_guarded_asserts(node))) {
      checks.nodes.push_back(&node);
    }
  }

  Checks checks;

 private:
  static TensorName condition_of(const NodeDef& node) {
    if (node.inputs.empty())
      fail(ErrorKind::kInvalidModel, "node '{}' ({}) has no condition", node.name, node.op);
    return node.inputs[0];
  }

  std::vector<NodeDef> printed_by(const NodeDef& node, const NodesByName& nodes) const {
    std::vector<NodeDef> constants;
    for (const TensorName& input : std::span(node.inputs).subspan(1)) {
      const NodeDef* source = find(nodes, origin_of(nodes, input, is_fed_).node);
      if (source != nullptr && source->op == "Const") constants.push_back(*source);
    }
    return constants;
  }

  /// In a lowered `tf.cond`, a node is in a branch if it comes after a Switch, whose second result is for
  /// true.
  void add_assert(const NodeDef& node) {
    Assertion assertion = {
        &node, {{origin_of(nodes_, condition_of(node), is_fed_), false}}, printed_by(node, nodes_)};
    walk_back(nodes_, {node.name}, is_fed_, [&](const NodeDef& earlier) {
      const bool passes_on = earlier.op == "Identity" || earlier.op == "Const" || earlier.op == "Switch";
      if (&earlier != &node && !passes_on) return false;
      for (const TensorName& input : earlier.inputs) {
        const NodeDef* gate = is_fed_(input) ? nullptr : find(nodes_, input.node);
        if (gate == nullptr || gate->op != "Switch" || gate->inputs.size() != 2) continue;
        const Assertion::Term term = {origin_of(nodes_, gate->inputs[1], is_fed_), input.index == 1};
        const auto is_same = [&](const Assertion::Term& other) {
          return other.tensor == term.tensor && other.value == term.value;
        };
        if (std::none_of(assertion.failure.begin(), assertion.failure.end(), is_same))
          assertion.failure.push_back(term);
      }
      return true;
    });
    checks.assertions.push_back(std::move(assertion));
  }

  /// Whether the node runs a function that has a check, at any depth.
  bool calls_check(const NodeDef& caller) {
    if (caller.loop) {
      return std::ranges::any_of(*caller.loop->body.nodes,
                                 [&](const NodeDef& node) { return is_check(node) || calls_check(node); });
    }
    if (graph_.functions.empty()) return false;
    std::vector<std::string_view> pending;
    const auto add_called = [&](const NodeDef& node) {
      pending.push_back(node.op);
      for (const auto& attribute : node.functions()) pending.push_back(attribute.second);
    };
    std::unordered_set<std::string_view> seen;
    for (add_called(caller); !pending.empty();) {
      const auto function = graph_.functions.find(pending.back());
      pending.pop_back();
      if (function == graph_.functions.end() || unchecked_.contains(function->first) ||
          !seen.insert(function->first).second)
        continue;
      const FunctionDef called(function->second);
      if (std::any_of(called.nodes.begin(), called.nodes.end(), is_check)) return true;
      for (const NodeDef& node : called.nodes) add_called(node);
    }
    unchecked_.merge(seen);
    return false;
  }

  /// `tf.debugging` puts an Assert in a branch of an If, so that its data is copied only if it fails. False
  /// if the node is anything else.
  bool add_guarded_asserts(const NodeDef& guard) {
    if (guard.op != "If" && guard.op != "StatelessIf") return false;
    for (const auto& [attribute, name] : guard.functions()) {
      if (!graph_.functions.contains(name)) return false;
      const FunctionDef branch(graph_.functions.at(name));
      NodesByName inner;
      for (const NodeDef& node : branch.nodes) inner[node.name] = &node;
      for (const NodeDef& node : branch.nodes) {
        if (node.op != "Assert") {
          if (is_check(node) || calls_check(node)) return false;
          continue;
        }
        const TensorName condition = origin_of(inner, condition_of(node), is_fed_);
        const auto argument = std::find(branch.arguments.begin(), branch.arguments.end(), condition.node);
        const size_t input = 1 + (argument - branch.arguments.begin());
        if (argument == branch.arguments.end() || input >= guard.inputs.size()) return false;
        checks.assertions.push_back(
            {&guard,
             {{guard.inputs[input], false}, {guard.inputs[0], attribute == "then_branch"}},
             printed_by(node, inner)});
      }
    }
    return true;
  }

  const GraphDef& graph_;
  const NodesByName& nodes_;
  FunctionRef<bool(const TensorName&)> is_fed_;
  std::unordered_set<std::string_view> unchecked_;
};

}  // namespace

Checks find_checks(const GraphDef& graph, const std::vector<NodeDef>& listed, const NodesByName& nodes,
                   std::vector<std::string_view> roots, FunctionRef<bool(const TensorName&)> is_fed) {
  std::unordered_set<const NodeDef*> reached;
  walk_back(nodes, std::move(roots), is_fed,
            [&](const NodeDef& node) { return reached.insert(&node).second; });
  Search search(graph, nodes, is_fed);
  for (const NodeDef& node : listed) {
    if (reached.contains(&node)) search.visit(node);
  }
  return std::move(search.checks);
}

}  // namespace tensorgraft::tensorflow
