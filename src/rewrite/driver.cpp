#include "rewrite/driver.h"

#include <algorithm>

#include "core/fail.h"
#include "core/threads/watch.h"
#include "ir/dead_code.h"
#include "ops/fused/group.h"
#include "ops/infer_types.h"

namespace tensorgraft {

Replacement::Replacement(Value* value) {
  if (value != nullptr) values.push_back(value);
}

Replacement::Replacement(Values values) : values(std::move(values)) {}

namespace {

bool contradict(const Type& a, const Type& b) {
  if (a.dtype != DType::kUndefined && b.dtype != DType::kUndefined && a.dtype != b.dtype) return true;
  if (!a.shape || !b.shape) return false;
  return !std::equal(a.shape->begin(), a.shape->end(), b.shape->begin(), b.shape->end(),
                     [](const Dim& x, const Dim& y) { return !differ(x, y); });
}

/// Why the values cannot stand for the node's results; empty if they can.
std::string misfit(const Node& node, const Replacement& replacement) {
  const Values& values = replacement.values;
  const auto goes_too = [&](const Use& use) {
    return std::any_of(replacement.others.begin(), replacement.others.end(),
                       [&](const auto& other) { return other.first->producer() == use.node; });
  };
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    const Value* result = node.output(i);
    if (result == nullptr || std::all_of(result->uses().begin(), result->uses().end(), goes_too)) continue;
    const Value* value = i < values.size() ? values[i] : nullptr;
    if (value == nullptr) return fmt::format("output {} is used too", i);
    if (value->producer() == &node || &value->block() != &node.block()) {
      return "the replacement must be made before the node, in the same graph";
    }
    if (contradict(result->type, value->type)) {
      return fmt::format("the result would be {} and not {}", value->type.text(), result->type.text());
    }
  }
  return {};
}

/// Erases the node if nothing needs it, and likewise whatever only it needed. `erased` gains those nodes.
void erase_if_dead(Node& last, std::vector<const Node*>& erased) {
  std::vector<Node*> pending = {&last};
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (node->erased() || !is_dead(*node)) continue;
    const Values operands = node->operands();
    node->block().erase(node);
    erased.push_back(node);
    for (Value* operand : operands) {
      if (operand == nullptr || operand->erased() || !operand->uses().empty()) continue;
      if (operand->producer() != nullptr) pending.push_back(operand->producer());
      if (operand->kind() == Value::Kind::kConstant) node->block().erase(operand);
    }
  }
}

/// Whether the node can be inferred. One that cannot is left as it is, to say what is wrong if it ever runs.
bool infer(Node& node) {
  try {
    infer_node(node);
    return true;
  } catch (const Error&) {
    for (Value* result : node.outputs()) {
      if (result != nullptr) result->type = {};
    }
    return false;
  }
}

constexpr int64_t kMostRewritesOfOneNode = 10'000;

class Sweep {
 public:
  Sweep(const Rules& rules, RewriteReport& report, const OpsetLimit& limit)
      : rules_(rules), report_(report), limit_(limit) {}

  void walk(Block& block) {
    for (Value* capture : block.captures()) capture->type = capture->outer()->type;
    for (Node* node = block.first_node(); node != nullptr;) {
      Node* const after = node->next();
      // What one node turns into is finite, unless rules undo each other.
      int64_t limit = report_.rewrites + kMostRewritesOfOneNode;
      for (const Body& body : node->bodies())
        body.block->for_each_node([&](Node&) { limit += kMostRewritesOfOneNode; });
      do {
        if (report_.rewrites > limit) {
          fail("{}: the pass '{}' keeps rewriting its own or another's results", node->path(),
               report_.last_pass);
        }
        node = visit(*node);
      } while (node != after && node != nullptr && (after == nullptr || !after->erased()));
    }
  }

 private:
  /// Returns the node to visit next.
  Node* visit(Node& node) {
    Watch::check();
    const bool is_inferred = infer(node);
    for (const Rule& rule : rules_) {
      if (report_.has_stopped()) break;
      if (!is_inferred && !rule.takes_any_node) continue;
      Node* const previous = node.previous();
      Replacement replacement = nullptr;
      std::string reason;
      const auto accept = [&](Match& match) {
        replacement = attempt(rule, match, reason);
        return !replacement.empty();
      };
      if (Match::find(rule.pattern, node, accept)) {
        report_.count(rule.pass);
        if (report_.has_stopped()) report_.last_node = node.path();
        return commit(node, previous, replacement);
      }
      if (!reason.empty()) report_.near_misses.push_back({rule.pass, node.path(), std::move(reason)});
    }
    if (!is_inferred || is_group(node)) return node.next();
    for (const Body& body : node.bodies()) walk(*body.block);
    return node.next();
  }

  /// Returns the replacement, or else nothing with the graph as it was. `first_reason` is set if still empty.
  Replacement attempt(const Rule& rule, Match& match, std::string& first_reason) const {
    Node& root = match.root();
    Node* const previous = root.previous();
    Emitter emitter(root);
    const auto take_back = [&] {
      while (root.previous() != previous) root.block().erase(root.previous());
      emitter.undo();
    };
    std::string reason;
    try {
      Replacement replacement = rule.replace(match, emitter);
      const Values& values = replacement.values;
      reason = values.empty() ? match.refusal() : match.obstacle();
      if (!values.empty() && reason.empty()) reason = misfit(root, replacement);
      if (!values.empty() && reason.empty()) {
        for (Node* node = root.previous(); node != previous; node = node->previous())
          fit_to_limit(*node, limit_);
        return replacement;
      }
    } catch (const BrokenRule&) {
      throw;
    } catch (const Error& error) {
      reason = error.what();
    } catch (...) {
      take_back();
      throw;
    }
    take_back();
    if (first_reason.empty()) first_reason = std::move(reason);
    return nullptr;
  }

  /// The nodes between `previous` and `root` are new. Returns the first that survives, or the root's
  /// successor.
  Node* commit(Node& root, const Node* previous, const Replacement& replacement) {
    const Values& values = replacement.values;
    std::vector<Node*> emitted;
    for (Node* node = root.previous(); node != previous; node = node->previous()) emitted.push_back(node);
    for (size_t i = 0; i < values.size(); ++i) {
      Value* result = root.output(i);
      if (result == nullptr || values[i] == nullptr || result->uses().empty()) continue;
      if (values[i]->name.empty()) values[i]->name = result->name;
      result->replace_uses_with(values[i]);
    }
    std::vector<const Node*> replaced;
    for (const auto& [result, successor] : replacement.others) {
      if (successor != nullptr) result->replace_uses_with(successor);
    }
    for (auto other = replacement.others.rbegin(); other != replacement.others.rend(); ++other)
      erase_if_dead(*other->first->producer(), replaced);
    // An erased node still points to the one that followed it.
    Node* next = root.next();
    while (next != nullptr && next->erased()) next = next->next();
    erase_if_dead(root, replaced);
    const std::vector<std::string> sources = take_sources(replaced);
    for (Node* node : emitted) erase_if_dead(*node, replaced);
    for (Node* node : emitted) {
      if (node->erased()) continue;
      next = node;
      report_.sources[node] = sources;
    }
    return next;
  }

  /// The labels of the model's nodes behind these, which were erased from the last to the first.
  std::vector<std::string> take_sources(const std::vector<const Node*>& replaced) {
    // Without a limit, a long chain that merges a link at a time would take quadratic time.
    constexpr size_t kMostSources = 32;
    std::vector<std::string> labels;
    const auto add = [&](std::string label) {
      if (labels.size() < kMostSources && std::find(labels.begin(), labels.end(), label) == labels.end()) {
        labels.push_back(std::move(label));
      }
    };
    for (auto node = replaced.rbegin(); node != replaced.rend(); ++node) {
      auto earlier = report_.sources.extract(*node);
      if (earlier.empty()) {
        add((*node)->label());
      } else {
        for (std::string& label : earlier.mapped()) add(std::move(label));
      }
    }
    return labels;
  }

  const Rules& rules_;
  RewriteReport& report_;
  OpsetLimit limit_;
};

}  // namespace

int apply_rules(Block& block, const Rules& rules, RewriteReport& report, const OpsetLimit& limit) {
  std::erase_if(report.near_misses, [&](const NearMiss& miss) {
    return std::any_of(rules.begin(), rules.end(), [&](const Rule& rule) { return rule.pass == miss.pass; });
  });
  const int64_t earlier = report.rewrites;
  Sweep(rules, report, limit).walk(block);
  remove_dead_code(block);
  return static_cast<int>(report.rewrites - earlier);
}

}  // namespace tensorgraft
