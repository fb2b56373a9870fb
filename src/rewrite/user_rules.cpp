#include "rewrite/user_rules.h"

#include <algorithm>

#include "core/fail.h"
#include "edit/builder/place.h"
#include "edit/scopes.h"
#include "ir/model.h"
#include "rewrite/precedes.h"

namespace tensorgraft {
namespace {

/// What a rule builds. The builder appends to the block, and the driver wants new nodes ahead of the root.
class Additions {
 public:
  Additions(Node& root, const std::string& rule)
      : root_(root),
        rule_(rule),
        previous_(root.previous()),
        last_(root.block().last_node()),
        count_(root.block().node_count()) {}

  /// Throws if the rule has done more than build.
  void move_ahead_of_root() {
    if (root_.erased() || last_->erased() || root_.previous() != previous_) refuse_edit();
    for (Node* node = last_->next(); node != nullptr; node = node->next()) nodes_.push_back(node);
    if (root_.block().node_count() != count_ + nodes_.size()) refuse_edit();
    const NodeSet added(nodes_.begin(), nodes_.end());
    for (const Node* node : nodes_) {
      for (const Value* result : node->outputs()) {
        const auto is_outside = [&](const Use& use) { return !added.contains(use.node); };
        if (result != nullptr && std::any_of(result->uses().begin(), result->uses().end(), is_outside))
          refuse_edit();
      }
    }
    for (Node* node : nodes_) {
      root_.block().move_node(node, &root_);
      // The driver hands on the names of what is replaced.
      node->name = root_.label();
      for (Value* result : node->outputs()) {
        if (result != nullptr) result->name.clear();
      }
    }
  }

  /// Throws unless the nodes and these values need only what comes before the root.
  void check_order(Values values) const {
    for (const Node* node : nodes_) {
      const Values operands = node->operands();
      values.insert(values.end(), operands.begin(), operands.end());
    }
    for (const Value* value : values) {
      if (value == nullptr || precedes(*value, root_)) continue;
      fail("the replacement reads {}, which is not made before the node that it replaces", quoted(*value));
    }
  }

 private:
  [[noreturn]] void refuse_edit() const {
    throw BrokenRule(
        ErrorKind::kInvalidArgument,
        fmt::format("the rule '{}' edited the graph; it may only build and return values", rule_));
  }

  Node& root_;
  const std::string& rule_;
  const Node* previous_;
  const Node* last_;
  size_t count_;
  std::vector<Node*> nodes_;
};

Replacement apply(const Graph& graph, const RewriteRule& rule, Match& match) {
  // The driver would ask afterwards, but a user's function should not see what is no match.
  if (std::string obstacle = match.obstacle(); !obstacle.empty()) return match.refuse(std::move(obstacle));
  Node& root = match.root();
  // The driver has inferred all that comes before the root.
  graph.model().is_inferred = true;
  graph.model().edit_cache.reset();
  const MatchRef handle(graph, rule.pattern, match);
  Additions additions(root, rule.name);
  RewriteRule::Result result = nullptr;
  try {
    const Builder::Scope scope = open_body(graph, root.block());
    const Busy busy;
    result = rule.replace(handle, Builder(graph));
  } catch (...) {
    additions.move_ahead_of_root();
    throw;
  }
  additions.move_ahead_of_root();
  if (result.values.empty()) return match.refuse(handle.get().refusal());
  if (result.values.size() > root.outputs().size()) {
    fail("the rule gives {} values for {} results", result.values.size(), root.outputs().size());
  }
  Values values;
  for (const ValueRef& value : result.values) values.push_back(bring_into(root.block(), graph, value));
  additions.check_order(values);
  return values;
}

}  // namespace

MatchRef::MatchRef(Graph graph, Pattern pattern, const Match& match)
    : graph_(std::move(graph)), pattern_(std::move(pattern)), match_(std::make_shared<Match>(match)) {}

NodeRef MatchRef::root() const { return {graph_, match_->root()}; }

bool MatchRef::has(const Pattern& part) const { return (*match_)[part] != nullptr; }

ValueRef MatchRef::operator[](const Pattern& part) const {
  const ModelLock lock(graph_.model(), ModelLock::kRead);
  if (!has(part)) fail("the pattern that was looked up is not a part of this match");
  return {graph_, *(*match_)[part]};
}

std::nullptr_t MatchRef::refuse(std::string reason) const {
  const ModelLock lock(graph_.model());
  return match_->refuse(std::move(reason));
}

Rule adapt_rule(const Graph& graph, const RewriteRule& rule) {
  if (rule.name.empty() || !rule.replace) fail("a rule needs a name and a function");
  return {rule.name, rule.pattern, [=](Match& match, Emitter&) { return apply(graph, rule, match); }, true};
}

}  // namespace tensorgraft
