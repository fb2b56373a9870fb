#pragma once

// Makes a graph from nothing, or adds to one. The operators are in ops.h. Each call infers the types of its
// results, and one that throws leaves the graph as it was.

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tensorgraft/graph.h"
#include "tensorgraft/handles.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

/// What an operator is given: a value, a tensor to copy in as a constant, a literal, or `{}` for an optional
/// input left out. A tensor keeps its element type; a literal takes the one that the other operands call for.
class Argument {
 public:
  Argument() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  Argument(ValueRef value) : value_(std::move(value)) {}
  Argument(Tensor tensor) : tensor_(std::move(tensor)) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Argument(T number) : Argument(literal(Tensor::of<T>({}, {number}))) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Argument(const std::vector<T>& list)
      : Argument(literal(Tensor::of({static_cast<int64_t>(list.size())}, list))) {}
  template <class T, class = std::enable_if_t<std::is_arithmetic_v<T>>>
  Argument(std::initializer_list<T> list) : Argument(std::vector<T>(list)) {}
  /// For a list that mixes integer types, such as `{rows, -1}`.
  Argument(std::initializer_list<int64_t> list) : Argument(std::vector<int64_t>(list)) {}
  // NOLINTEND(google-explicit-constructor)

  /// A literal of any rank.
  static Argument literal(Tensor elements);

  bool is_given() const { return value_ || tensor_.defined(); }
  bool is_literal() const { return is_literal_; }
  const std::optional<ValueRef>& value() const { return value_; }
  /// Undefined for a value.
  const Tensor& tensor() const { return tensor_; }

 private:
  std::optional<ValueRef> value_;
  Tensor tensor_;
  bool is_literal_ = false;
};

using Arguments = std::vector<Argument>;

class Builder {
 public:
  static constexpr int kDefaultOpset = 23;

  /// Starts an empty graph. `opset` is the version of ONNX's operator set, 11 or later.
  explicit Builder(const std::string& name = "graph", int opset = kDefaultOpset);
  /// Adds to a graph, under its own operator sets.
  explicit Builder(Graph graph) : graph_(std::move(graph)) {}

  /// The graph itself and not a copy: it goes on growing with later calls.
  const Graph& graph() const { return graph_; }

  /// A size is a number or the name of a dynamic dimension.
  ValueRef input(const std::string& name, DType dtype, const std::vector<Dimension>& shape) const;
  /// A copy of a tensor or a literal.
  ValueRef constant(const Argument& elements, const std::string& name = "") const;
  /// `shape` declares what inference cannot tell. ONNX's checker wants the rank of every output.
  void output(const std::string& name, const ValueRef& value,
              const std::optional<std::vector<Dimension>>& shape = std::nullopt) const;

  /// Any operator without bodies, by name: for other domains, and for optional outputs. The results of an
  /// operator that TensorGraft does not know have unknown types.
  std::vector<ValueRef> node(const std::string& op_type, const Arguments& inputs,
                             const AttributeMap& attributes = {}, size_t outputs = 1,
                             const std::string& domain = "") const;

  using Scope = std::shared_ptr<const void>;
  /// For as long as the result lives, the names of new nodes and constants start with "NAME/". Scopes nest.
  [[nodiscard]] Scope scope(const std::string& name) const;

 private:
  Graph graph_;
};

}  // namespace tensorgraft
