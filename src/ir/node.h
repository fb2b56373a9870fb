#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/attribute.h"
#include "ir/value.h"

namespace tensorgraft {

/// Which operator a node applies. The default domain is "".
struct OpId {
  std::string domain;
  std::string type;
  int version = 0;  ///< The version of the domain's operator set under which the node is read.
  std::string overload;
};

/// A graph that a node owns, such as a Loop's "body".
struct Body {
  std::string name;
  std::unique_ptr<Block> block;
  std::string extras;
};

/// An operator applied to values. It keeps its address for as long as its block lives, even once erased.
class Node {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  Block& block() const { return *block_; }
  bool erased() const { return erased_; }
  /// Whether this is the node whose inputs are the block's outputs. It is not in the block's list.
  bool is_return() const;
  bool is(std::string_view type, std::string_view domain = "") const {
    return op.type == type && op.domain == domain;
  }

  /// An optional input that was left out is null.
  const Values& inputs() const { return inputs_; }
  /// Null if left out or past the end.
  Value* input(size_t index) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  void set_input(size_t index, Value* value);
  void set_inputs(const Values& values);

  /// The inputs and then, body by body, the values that the bodies capture: all that the node reads.
  Values operands() const;

  /// An optional output that was left out is null.
  const Values& outputs() const { return outputs_; }
  Value* output(size_t index = 0) const { return index < outputs_.size() ? outputs_[index] : nullptr; }
  Value* add_output(std::string name = {});
  /// Adds the gap that stands for an optional output left out.
  void skip_output() { outputs_.push_back(nullptr); }
  /// Takes out an output that has no uses. Later outputs move up.
  void remove_output(size_t index);

  const Attribute* attribute(std::string_view name) const;
  /// Adds the attribute, or replaces the one of its name.
  void set_attribute(Attribute attribute);

  const std::vector<Body>& bodies() const { return bodies_; }
  Block* body(std::string_view name) const;
  Block& add_body(std::string name, std::string extras = {});

  /// The name, or for a node without one its type and first output.
  std::string label() const;
  /// The labels from the main graph down, as in "decode/body/MatMul_51". A node in a body that has no name
  /// stands beside that body's owner.
  std::string path() const;

  /// Neighbours in the block's order; null at the ends.
  Node* next() const { return next_; }
  Node* previous() const { return previous_; }

  OpId op;
  std::string name;
  Attributes attributes;
  std::string extras;

 private:
  friend class Block;
  friend class Value;

  Node(Block& block, OpId id);

  Block* block_;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  bool erased_ = false;
  Values inputs_;
  Values outputs_;
  std::vector<Body> bodies_;
};

}  // namespace tensorgraft
