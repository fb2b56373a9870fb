#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/memory/weight.h"
#include "ir/type.h"

namespace tensorgraft {

class Block;
class Node;
class Value;

/// A place where a value is read: an input of a node, or a capture of one of the node's bodies. A block's
/// outputs are the inputs of its return node, so they are uses too.
struct Use {
  Node* node = nullptr;
  int index = -1;            ///< The input's position; -1 for a capture.
  Value* capture = nullptr;  ///< The value that stands for this one inside the body.

  bool operator==(const Use& other) const = default;
};

/// What a file says about a value. It binds the main graph's inputs and is elsewhere only a hint.
struct Declaration {
  Type type;
  /// The TypeProto's bytes, if `type` cannot say all that it does (a map, a denotation).
  std::string wire_type;
  std::string extras;
};

/// An edge of the graph. It belongs to one block, keeps its address, and is read only within that block.
class Value {
 public:
  enum class Kind { kInput, kConstant, kCapture, kResult };

  Value(const Value&) = delete;
  Value& operator=(const Value&) = delete;

  Kind kind() const { return kind_; }
  Block& block() const { return *block_; }
  bool erased() const { return erased_; }

  /// The node whose result this is, or null.
  Node* producer() const { return producer_; }
  /// The position among the producer's outputs.
  int index() const { return index_; }
  /// For a capture, the value of the enclosing block that it stands for.
  Value* outer() const { return outer_; }

  const std::vector<Use>& uses() const { return uses_; }
  /// Whether it is an output of its block.
  bool is_output() const;

  /// The weight, if this is a constant or a capture of one. An input's default is not a constant.
  const WeightPtr& constant() const;
  /// A constant's weight or an input's default; otherwise null.
  const WeightPtr& weight() const { return weight_; }

  /// Points every use, outputs and captures included, at `other`, a value of the same block.
  void replace_uses_with(Value* other);

  std::string name;  ///< A label: it may be empty, and need not be unique.
  Type type;         ///< What inference has proved.
  std::optional<Declaration> declared;
  std::string extras;  ///< Of the initializer.

 private:
  friend class Block;
  friend class Node;

  Value(Block& block, Kind kind) : block_(&block), kind_(kind) {}
  void remove_use(const Use& use);

  Block* block_;
  Kind kind_;
  bool erased_ = false;
  int index_ = 0;
  Node* producer_ = nullptr;
  Value* outer_ = nullptr;
  WeightPtr weight_;
  std::vector<Use> uses_;
};

using Values = std::vector<Value*>;

}  // namespace tensorgraft
