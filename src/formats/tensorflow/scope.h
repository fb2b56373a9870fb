#pragma once

// Translates the nodes of the main graph, or of one subgraph, in an order in which they can run.

#include <set>

#include "formats/tensorflow/control_flow.h"
#include "formats/tensorflow/subgraph.h"

namespace tensorgraft::tensorflow {

/// Throws the error that is being handled again, with the node's name.
[[noreturn]] void blame(const NodeDef& node);

/// Its methods are called in the order in which they are listed.
class Scope {
 public:
  Scope(const std::vector<NodeDef>& nodes, Translated& translated);

  const NodesByName& nodes() const { return by_name_; }
  const ControlFlow& flow() const { return flow_; }

  /// Says that a tensor will be fed, so that what makes it need not run.
  void cut(const TensorName& name) { cuts_.insert(name); }
  /// The checks that running these nodes would run.
  Checks checks_before(std::vector<std::string_view> roots) const;
  /// Finds the nodes that the checks and the results need. The checks must outlive the scope.
  void plan(const Checks& checks, const std::vector<TensorName>& results);
  bool needs(const NodeDef& node) const { return is_ordered_.contains(&node); }
  /// Says that each of the node's results is wanted.
  void read_all(std::string_view node) { wholly_read_.insert(node); }
  void feed(const TensorName& name, Value* value);
  void translate(const Checks& checks);

  /// Throws if an operator that the tensor needs is not supported.
  Outcome outcome_of(const TensorName& name) const;
  bool has(const TensorName& name) const { return values_.contains(name); }
  Value* value_of(const TensorName& name) const;

 private:
  bool is_supported(const NodeDef& node) const;
  void visit(const TensorName& root, const NodeDef* reader = nullptr);
  void refuse_unsupported() const;
  std::string message_of(const Assertion& assertion);
  void translate(const Assertion& assertion);
  void emit(const Assertion& assertion);
  void translate(const NodeDef& node);
  void emit(const NodeDef& node);
  void name_results(const NodeDef& node, const Values& results);

  const std::vector<NodeDef>& nodes_;
  Translated& translated_;
  const NodesByName by_name_;
  ControlFlow flow_;
  std::set<TensorName> cuts_;
  /// The nodes that the results need. One is false while its inputs are being visited.
  std::unordered_map<const NodeDef*, bool> is_ordered_;
  std::vector<const NodeDef*> order_;
  std::set<TensorName> read_;
  std::unordered_set<std::string_view> wholly_read_;
  /// By how many nodes of the order each needs.
  std::multimap<size_t, const Assertion*> assertions_;
  const NodeDef* on_cycle_ = nullptr;
  std::map<TensorName, Value*> values_;
};

/// Emits the subgraph's nodes into the block, of which the arguments are values, and returns its results.
Values translate_subgraph(const Subgraph& subgraph, const Values& arguments, Translated& translated);

}  // namespace tensorgraft::tensorflow
