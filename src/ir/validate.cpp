#include "ir/validate.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"
#include "core/memory/limits.h"

namespace tensorgraft {
namespace {

class Validator {
 public:
  explicit Validator(const Block& block) : block_(block) {}

  void run() {
    for (const Value* input : block_.inputs()) define(*input, Value::Kind::kInput);
    for (const Value* constant : block_.constants()) define(*constant, Value::Kind::kConstant);
    for (const Value* capture : block_.captures()) define(*capture, Value::Kind::kCapture);
    for (const Node* node : block_.nodes()) check(*node);

    for (size_t i = 0; i < block_.outputs().size(); ++i) {
      if (block_.outputs()[i] == nullptr) fail(ErrorKind::kInvalidModel, "output {} has no value", i);
    }
    read_operands(block_.return_node());
    for (const auto& [value, reads] : reads_) {
      if (reads != value->uses().size()) {
        fail(ErrorKind::kInvalidModel, "'{}' is read {} times but lists {} uses", value->name, reads,
             value->uses().size());
      }
    }
  }

 private:
  static bool reads(const Use& use, const Value& value) {
    if (use.node->erased()) return false;
    return (use.capture != nullptr ? use.capture->outer() : use.node->input(use.index)) == &value;
  }

  void define(const Value& value, Value::Kind kind) {
    if (value.erased() || value.kind() != kind || &value.block() != &block_) {
      fail(ErrorKind::kInvalidModel, "'{}' is erased, or is not where its graph has it", value.name);
    }
    if (kind == Value::Kind::kCapture && (block_.owner() == nullptr || value.outer() == nullptr)) {
      fail(ErrorKind::kInvalidModel, "'{}' is captured from no enclosing graph", value.name);
    }
    for (const Use& use : value.uses()) {
      if (!reads(use, value)) {
        fail(ErrorKind::kInvalidModel, "'{}' lists a use by {}, which does not read it", value.name,
             use.node->path());
      }
    }
    reads_[&value] = 0;
  }

  void read_operands(const Node& node) {
    for (const Value* operand : node.operands()) {
      if (operand == nullptr) continue;
      const auto found = reads_.find(operand);
      if (found == reads_.end()) {
        const bool is_late = !operand->erased() && &operand->block() == &block_;
        fail(ErrorKind::kInvalidModel, "{} reads '{}'{}", node.path(), operand->name,
             is_late ? " before it is made" : ", which is not a value of its graph");
      }
      ++found->second;
    }
  }

  void check(const Node& node) {
    if (node.op.type.empty()) fail(ErrorKind::kInvalidModel, "node '{}' names no operator", node.path());
    std::unordered_set<std::string_view> names;
    const auto name_once = [&](const std::string& name) {
      if (!names.insert(name).second) {
        fail(ErrorKind::kInvalidModel, "{} has the attribute '{}' twice", node.path(), name);
      }
    };
    for (const Attribute& attribute : node.attributes) name_once(attribute.name);
    for (const Body& body : node.bodies()) {
      name_once(body.name);
      validate(*body.block);
    }
    read_operands(node);
    for (size_t i = 0; i < node.outputs().size(); ++i) {
      const Value* result = node.output(i);
      if (result == nullptr) continue;
      if (result->producer() != &node || result->index() != static_cast<int>(i)) {
        fail(ErrorKind::kInvalidModel, "{}: output {} does not name it as its producer", node.path(), i);
      }
      define(*result, Value::Kind::kResult);
    }
  }

  const Block& block_;
  std::unordered_map<const Value*, size_t> reads_;
};

/// A node on the path of the depth-first search, which is iterative as a chain may be very long.
struct Visit {
  Node* node;
  Values operands;
  size_t next = 0;
};

/// Each node of the path reads the one after it, and the last reads `start`.
[[noreturn]] void report_cycle(const std::vector<Visit>& path, const Node& start) {
  constexpr size_t kMostNamed = 12;
  std::string names = start.path();
  size_t count = 0;
  for (auto visit = path.rbegin(); visit->node != &start; ++visit) {
    if (++count < kMostNamed) names += " -> " + visit->node->path();
  }
  if (count >= kMostNamed) names += fmt::format(" -> ({} more)", count - kMostNamed + 1);
  fail(ErrorKind::kInvalidModel, "the graph has a cycle: {} -> {}", names, start.path());
}

}  // namespace

void validate(const Block& block) { Validator(block).run(); }

void check_limits(const Type& type) {
  if (!type.shape) return;
  check_rank(type.shape->size());
  int64_t count = 1;
  for (const Dim& size : *type.shape) {
    if (!size.is_constant() || size.value() == 0) continue;
    if (size.value() < 0) fail("shape {} has a negative size", to_string(*type.shape));
    if (__builtin_mul_overflow(count, size.value(), &count) || count > kMostElements) {
      fail("shape {} has too many elements: the limit is 2^48", to_string(*type.shape));
    }
  }
}

void sort_topologically(Block& block) {
  std::unordered_map<const Node*, bool> is_placed;
  std::vector<Node*> order;
  std::vector<Visit> path;
  const auto enter = [&](Node* node) {
    const auto [state, is_new] = is_placed.emplace(node, false);
    if (is_new) {
      path.push_back({node, node->operands()});
    } else if (!state->second) {
      report_cycle(path, *node);
    }
  };
  for (Node* root : block.nodes()) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      if (visit.next < visit.operands.size()) {
        const Value* operand = visit.operands[visit.next++];
        if (operand != nullptr && operand->producer() != nullptr) enter(operand->producer());
      } else {
        is_placed[visit.node] = true;
        order.push_back(visit.node);
        path.pop_back();
      }
    }
  }
  for (Node* node : order) block.move_node(node, nullptr);
}

}  // namespace tensorgraft
