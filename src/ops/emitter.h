#pragma once

#include <string>
#include <string_view>

#include "ir/block.h"
#include "ops/op.h"

namespace tensorgraft {

/// Adds nodes at one place in a block, and infers each as it comes. Expansions and rules write with it.
class Emitter {
 public:
  /// New nodes go ahead of `before`, or at the end if that is null, and get the name `label`, so that an
  /// error in one points at what the user wrote.
  Emitter(Block& block, Node* before, std::string label);
  /// Emits ahead of `node`, under its label.
  explicit Emitter(Node& node) : Emitter(node.block(), &node, node.label()) {}

  Block& block() const { return *block_; }

  /// An operator of the default domain, read at the newest version, with one output.
  Value* operator()(std::string_view type, const Values& inputs, Attributes attributes = {});
  /// The same, with any number of outputs.
  Values multiple(std::string_view type, const Values& inputs, size_t outputs, Attributes attributes = {});
  /// Any operator. Throws if its inference refuses the inputs.
  Node* add(OpId op, const Values& inputs, size_t outputs = 1, Attributes attributes = {});

  Value* constant(Tensor tensor);
  /// A constant list of int64.
  Value* ints(const Ints& values);
  /// A constant int64 of rank 0.
  Value* integer(int64_t value);
  /// A constant of rank 0.
  Value* scalar(double value, DType dtype);
  /// Throws Undetermined if the element type of `like` is unknown.
  Value* scalar(double value, const Value* like);
  /// `value` itself if it has the type already.
  Value* cast(Value* value, DType dtype);

  /// Erases all that was emitted, none of which may be in use by anything else.
  void undo();

 private:
  Block* block_;
  Node* before_;
  std::string label_;
  std::vector<Node*> nodes_;
  Values constants_;
};

}  // namespace tensorgraft
