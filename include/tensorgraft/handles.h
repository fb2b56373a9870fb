#pragma once

// Handles to the parts of a Graph. Each keeps its model alive and stays valid through edits of other parts.
// Once its own part is removed it is stale, and all but `is_alive`, `graph` and comparison throw. Any
// threads may share a graph and its handles: their calls take turns.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tensorgraft/graph.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

class Block;
class BodyRef;
class Node;
class NodeRef;
class Value;

using AttributeValue = std::variant<int64_t, double, std::string, std::vector<int64_t>, std::vector<float>,
                                    std::vector<std::string>, Tensor>;
using AttributeMap = std::map<std::string, AttributeValue>;

/// An input, a constant or a node's result. A body that reads it from outside reads this same value.
class ValueRef {
 public:
  ValueRef(Graph graph, Value& value);

  bool is_alive() const;
  const Graph& graph() const { return graph_; }
  /// Where it is defined.
  BodyRef body() const;

  /// It may be empty. Saving makes up a name for such a value.
  std::string name() const;
  /// What inference proves, or where that is nothing what the file declares. A size that is an expression
  /// reads like "2*batch".
  DType dtype() const;
  std::optional<std::vector<Dimension>> shape() const;

  /// None for an input or a constant.
  std::optional<NodeRef> producer() const;
  /// The nodes that read it, at any depth, each once.
  std::vector<NodeRef> users() const;
  /// The elements of an initializer or of a Constant node's result. They must not be written.
  std::optional<Tensor> constant() const;

  /// The representation behind the handle. It is not part of the stable interface.
  Value& get() const;
  size_t hash() const { return std::hash<const void*>()(value_); }
  bool operator==(const ValueRef& other) const { return value_ == other.value_; }

 private:
  Graph graph_;
  Value* value_;
};

/// A node's inputs or outputs. An optional one that was left out is empty.
using Operands = std::vector<std::optional<ValueRef>>;

class NodeRef {
 public:
  NodeRef(Graph graph, Node& node) : graph_(std::move(graph)), node_(&node) {}

  bool is_alive() const;
  const Graph& graph() const { return graph_; }
  /// The body that it is in.
  BodyRef body() const;

  std::string name() const;
  /// The names from the main graph down, as in "decode/body/MatMul_51".
  std::string path() const;
  std::string op_type() const;
  /// Empty for ONNX's own operators.
  std::string domain() const;

  Operands inputs() const;
  Operands outputs() const;
  /// Each throws if there is no such value.
  ValueRef input(size_t index = 0) const;
  ValueRef output(size_t index = 0) const;

  /// The attributes that the node sets, without the operator's defaults and without its bodies.
  AttributeMap attributes() const;
  /// By attribute name, such as "then_branch".
  std::map<std::string, BodyRef> bodies() const;

  /// The representation behind the handle. It is not part of the stable interface.
  Node& get() const;
  size_t hash() const { return std::hash<const void*>()(node_); }
  bool operator==(const NodeRef& other) const { return node_ == other.node_; }

 private:
  Graph graph_;
  Node* node_;
};

/// The main graph, or a graph that a node such as If or Loop owns.
class BodyRef {
 public:
  /// The main graph.
  explicit BodyRef(const Graph& graph);
  BodyRef(Graph graph, Block& block) : graph_(std::move(graph)), block_(&block) {}

  bool is_alive() const;
  const Graph& graph() const { return graph_; }
  /// None for the main graph.
  std::optional<NodeRef> owner() const;

  std::vector<ValueRef> inputs() const;
  std::vector<ValueRef> outputs() const;
  /// Its own nodes, in an order in which they can run.
  std::vector<NodeRef> nodes() const;

  /// The representation behind the handle. It is not part of the stable interface.
  Block& get() const;
  size_t hash() const { return std::hash<const void*>()(block_); }
  bool operator==(const BodyRef& other) const { return block_ == other.block_; }

 private:
  Graph graph_;
  Block* block_;
};

}  // namespace tensorgraft

template <>
struct std::hash<tensorgraft::ValueRef> {
  size_t operator()(const tensorgraft::ValueRef& value) const { return value.hash(); }
};
template <>
struct std::hash<tensorgraft::NodeRef> {
  size_t operator()(const tensorgraft::NodeRef& node) const { return node.hash(); }
};
template <>
struct std::hash<tensorgraft::BodyRef> {
  size_t operator()(const tensorgraft::BodyRef& body) const { return body.hash(); }
};
