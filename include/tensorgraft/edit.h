#pragma once

// Queries and edits of a graph, at any depth. An edit that would leave a dangling value or a cycle throws and
// changes nothing. After each edit the types are inferred again, and declarations follow them. An edit may
// leave types that do not fit, as the next one may mend them: `check` finds those. Tensors are copied.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensorgraft/handles.h"

namespace tensorgraft {

/// The value of this name: the main graph's, or else the only one in any body. Throws with the nearest names.
ValueRef find_value(const Graph& graph, const std::string& name);
/// The same for a node, by its name or its path.
NodeRef find_node(const Graph& graph, const std::string& name);

/// All that match, in the graph's order. A pattern is a shell's, with `*`, `?` and `[...]`.
std::vector<ValueRef> find_values(const Graph& graph, const std::string& name = "*");
std::vector<NodeRef> find_nodes(const Graph& graph, const std::string& op_type = "*",
                                const std::string& name = "*");
/// Each run of nodes whose types match these patterns, and of which each reads a result of the one before.
std::vector<std::vector<NodeRef>> find_chains(const Graph& graph, const std::vector<std::string>& op_types);

/// Throws at the first node whose operator refuses its inputs. Unknown operators pass.
void check(const Graph& graph);

/// A graph that can be edited apart from this one. They share their weights.
Graph copy(const Graph& graph);

ValueRef add_input(const Graph& graph, const std::string& name, DType dtype,
                   const std::optional<std::vector<Dimension>>& shape);
ValueRef add_constant(const Graph& graph, const Tensor& tensor, const std::string& name = "");

struct NodeOptions {
  std::string name;
  std::string domain;
  std::vector<std::string> outputs = {""};  ///< A name for each result, which may be empty.
  std::optional<BodyRef> body;              ///< Where it goes; by default the innermost body of its inputs.
};

/// Adds a node of the model's own operator set. Throws if the operator refuses the inputs.
NodeRef add_node(const Graph& graph, const std::string& op_type, const Operands& inputs,
                 const AttributeMap& attributes = {}, const NodeOptions& options = {});

/// With no value, each leaves the input or the attribute out.
void set_input(const NodeRef& node, size_t index, const std::optional<ValueRef>& value);
void set_attribute(const NodeRef& node, const std::string& name, const std::optional<AttributeValue>& value);

/// Makes all that reads `value` read `replacement`. An output keeps its name.
void replace(const ValueRef& value, const ValueRef& replacement);
/// As `replace`, where `result` is computed from `value`: the nodes that compute it go on reading `value`.
void insert_after(const ValueRef& value, const ValueRef& result);

/// Removes a node whose results nothing reads.
void remove(const NodeRef& node);
/// Removes a node, and gives the readers of its first result this input of it instead.
void bypass(const NodeRef& node, size_t input = 0);

/// An output of the main graph is renamed with its value. Throws if the name is taken.
void rename(const ValueRef& value, const std::string& name);
void rename(const NodeRef& node, const std::string& name);

/// Replaces a value by a constant of its type, and returns that. A scalar fills a known shape.
ValueRef pin(const ValueRef& value, const Tensor& tensor);
/// Gives a constant other elements, of the same type and of any shape. An input with a default becomes a
/// constant.
void replace_weight(const ValueRef& weight, const Tensor& tensor);

/// Makes a value an output, under its own name unless given one, and returns the value of the main graph that
/// holds it. A Loop or Scan stacks it along a new first axis. The other branch of an If gives an empty
/// tensor.
ValueRef expose(const ValueRef& value, const std::string& name = "");
void remove_output(const Graph& graph, const std::string& name);

struct PruneOptions {
  bool inputs = false;  ///< Whether unused inputs go too.
};

/// Removes all that the outputs do not need, including Loop states and the outputs of bodies. Returns the
/// number of nodes removed.
size_t prune(const Graph& graph, const PruneOptions& options = {});

/// A new graph that computes `outputs` from `inputs`, which may lie inside a body. Any other input that is
/// still needed follows those given. With no `outputs` it has the graph's own.
Graph extract(const Graph& graph, const std::vector<ValueRef>& inputs, const std::vector<ValueRef>& outputs);

/// A new graph in which outputs of `first` feed inputs of `second`, as `connections` pairs their names. The
/// other inputs and outputs stay, and inputs of the same name become one.
Graph merge(const Graph& first, const Graph& second,
            const std::vector<std::pair<std::string, std::string>>& connections);

/// Gives an input another type, or states the type of a result that inference cannot find.
void declare(const ValueRef& value, DType dtype, const std::optional<std::vector<Dimension>>& shape);
/// Gives a size to the dynamic dimension of this name.
void fix_dimension(const Graph& graph, const std::string& name, int64_t size);

struct FreeBatchOptions {
  /// Feeds for the graph as it is, for inputs that made-up numbers do not suit. Each names the same inputs.
  std::vector<std::map<std::string, Datum>> samples;
  /// Asked during the runs, as `RunOptions::interrupted` is.
  std::function<bool()> interrupted;
};

/// Makes the inputs' constant first size dynamic, and mends the shapes into which it was baked. It first runs
/// the result on batches, and throws with the node at which one does not give what its rows give.
void free_batch(const Graph& graph, const std::string& name = "batch", const FreeBatchOptions& options = {});

}  // namespace tensorgraft
