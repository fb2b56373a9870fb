#pragma once

// Follows which nodes of a graph can run, and under what conditions, as they are translated in order.

#include <map>
#include <unordered_set>

#include "formats/tensorflow/assertions.h"
#include "formats/tensorflow/branches.h"

namespace tensorgraft::tensorflow {

bool is_switch(const NodeDef& node);
bool is_merge(const NodeDef& node);

/// What has become of a node, or of one of its results.
struct Outcome {
  /// In order of precedence, for a node whose inputs differ.
  enum Kind {
    kLive,
    kUnsupported,  ///< It needs an operator that we lack, which is an error only if an output needs it.
    kDead,         ///< It lies on the side of a Switch that is never taken.
  };

  Kind kind = kLive;
  const Branch* branch = nullptr;
};

class ControlFlow {
 public:
  using ValueOf = FunctionRef<Value*(const TensorName&)>;

  ControlFlow(const std::vector<NodeDef>& listed, const NodesByName& nodes, Translated& translated);

  /// Makes a tensor an input of the graph, which is always there.
  void feed(const TensorName& name) { fed_.insert(name); }

  /// Whether the node puts whatever waits for it in a branch: an Identity of a Switch, or a NoOp that waits
  /// for such a node.
  bool is_gate(std::string_view name) const { return gates_.contains(name); }
  /// Whether the node only hands on a condition, or tells which of its sides runs.
  bool is_pivot(const NodeDef& node) const;

  Outcome outcome_of(const TensorName& name) const;
  /// What becomes of a node that needs all of these.
  Outcome outcome_after(const std::vector<TensorName>& names) const;

  /// Records and returns what becomes of a node other than a Switch or a Merge.
  Outcome settle(const NodeDef& node, bool is_supported);
  /// Each returns the node's results, with null for one that is never made.
  Values pass_switch(const NodeDef& node, ValueOf value_of);
  Values merge(const NodeDef& node, ValueOf value_of, bool tells_position);

  /// Calls `emit`. Its nodes run only in the branch, and so do its checks.
  void emit_in(const Branch* branch, const NodeDef& node, FunctionRef<void()> emit);

 private:
  Outcome outcome_before(const NodeDef& node) const;
  Value* join(const NodeDef& node, const Branch& branch, Value* inside, Value* otherwise);

  const NodesByName& nodes_;
  Translated& translated_;
  Branches branches_;
  std::unordered_set<std::string_view> gates_;
  std::set<TensorName> fed_;
  /// What is not here always runs. Only a Switch has an entry for each result.
  std::map<TensorName, Outcome> outcomes_;
};

}  // namespace tensorgraft::tensorflow
