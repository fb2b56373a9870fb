#pragma once

// A lowered `tf.cond` sends its inputs through Switch nodes and joins its results with Merge nodes. Both of
// its sides are translated into the main block, like any other nodes, and each ONNX node is marked with its
// branch. A Merge then copies the marked nodes that it needs into the bodies of an If, and the originals are
// left unread.

#include <deque>
#include <set>
#include <unordered_map>

#include "formats/tensorflow/translation.h"
#include "ir/clone.h"

namespace tensorgraft::tensorflow {

/// One side of a condition that is not known before a run. Null stands for what always runs.
struct Branch {
  const Branch* outer;
  Value* condition;
  bool is_then;
  int depth;

  auto operator<=>(const Branch& other) const = default;
};

/// The deeper of two branches. Throws unless one lies in the other.
const Branch* innermost(const Branch* a, const Branch* b);

/// The condition's value, if it is a constant or `within` settles it.
std::optional<bool> known_condition(const Value* condition, const Branch* within);

class Branches {
 public:
  explicit Branches(Translated& translated) : translated_(translated) {}

  const Branch* side(const Branch* outer, Value* condition, bool is_then);

  /// Marks the nodes that the block has gained since `last`, which is null if it had none.
  void mark_since(const Node* last, const Branch* branch);

  /// The result of an If that gives `inside` if the branch is taken, and otherwise `otherwise`.
  Value* merge(const Branch& branch, Value* inside, Value* otherwise, std::string_view name);

 private:
  /// An If, and the copies in its else and then bodies.
  struct Choice {
    Node* node;
    Block* bodies[2];
    ValueMap copies[2];
  };

  std::vector<const Node*> nodes_for(const Value* value, const Branch* branch) const;
  Choice& choice_for(const std::vector<const Node*> (&nodes)[2], const Branch& branch, std::string_view name);

  Translated& translated_;
  std::set<Branch> sides_;
  std::unordered_map<const Node*, const Branch*> branch_of_;
  std::deque<Choice> choices_;
  std::unordered_map<const Node*, Choice*> copied_to_;
};

}  // namespace tensorgraft::tensorflow
