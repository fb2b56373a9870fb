// The queries and edits of tg.Graph. Wherever a Value or a Node is expected, its name will do.

#include "tensorgraft/edit.h"

#include "arrays.h"
#include "core/fail.h"
#include "handles.h"
#include "ir/model.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;
using Object = nb::handle;

template <class Handle>
Handle handle_from(const Graph& graph, Object object, const char* kind,
                   Handle (*find)(const Graph&, const std::string&)) {
  if (PyUnicode_Check(object.ptr())) return find(graph, text_from(object));
  if (!nb::isinstance<Handle>(object)) fail("expected a {} or its name but got {}", kind, kind_of(object));
  auto handle = nb::cast<Handle>(object);
  if (&handle.graph().model() != &graph.model())
    fail("the {} '{}' belongs to another graph", kind, handle.name());
  return handle;
}

ValueRef value_from(const Graph& graph, Object value) {
  return handle_from(graph, value, "Value", find_value);
}
NodeRef node_from(const Graph& graph, Object node) { return handle_from(graph, node, "Node", find_node); }

/// Whether it is a NumPy array or scalar. One of NumPy's strings is a name.
bool is_constant(Object input) {
  return !PyUnicode_Check(input.ptr()) && nb::hasattr(input, "__array_interface__");
}

std::optional<ValueRef> operand_from(const Graph& graph, Object value) {
  if (value.is_none()) return std::nullopt;
  return value_from(graph, value);
}

/// The items of a list. One name or value stands for a list of it, and None for an empty one.
std::vector<nb::object> items_of(Object list) {
  if (list.is_none()) return {};
  if (PyUnicode_Check(list.ptr()) || nb::isinstance<ValueRef>(list)) return {nb::borrow(list)};
  if (!nb::hasattr(list, "__iter__")) fail("expected a list but got {}", kind_of(list));
  std::vector<nb::object> items;
  for (const Object item : list) items.push_back(nb::borrow(item));
  return items;
}

std::vector<ValueRef> values_from(const Graph& graph, Object list) {
  std::vector<ValueRef> values;
  for (const nb::object& item : items_of(list)) values.push_back(value_from(graph, item));
  return values;
}

std::vector<std::string> texts_from(Object list) {
  std::vector<std::string> texts;
  for (const nb::object& item : items_of(list)) texts.push_back(text_from(item));
  return texts;
}

/// Negative positions count from the end.
size_t input_position(const NodeRef& node, int64_t index) {
  if (index >= 0) return index;
  const auto count = static_cast<int64_t>(node.inputs().size());
  if (index < -count) fail("{} has no input {}", node.path(), index);
  return index + count;
}

nb::list chains(const Graph& graph, Object op_types) {
  nb::list found;
  for (const std::vector<NodeRef>& chain : find_chains(graph, texts_from(op_types)))
    found.append(nb::tuple(list_of(chain)));
  return found;
}

NodeRef add_node_to(const Graph& graph, Object op_type, Object inputs, Object attributes, Object outputs,
                    Object name, Object domain, const BodyRef* body) {
  NodeOptions options{text_from(name), text_from(domain)};
  if (uint16_t count = 0; nb::try_cast(outputs, count, /*convert=*/false)) {
    options.outputs.resize(count);
  } else {
    options.outputs = texts_from(outputs);
  }
  if (body != nullptr) options.body = *body;
  // Python's code, such as a generator's, has run before the lock is taken.
  std::vector<std::variant<std::optional<ValueRef>, Tensor>> given;
  for (const nb::object& input : items_of(inputs)) {
    is_constant(input) ? given.emplace_back(tensor_from(input))
                       : given.emplace_back(operand_from(graph, input));
  }
  const AttributeMap settings = attributes_from(attributes);
  const ModelLock lock(graph.model());
  Operands operands;
  Values constants;
  try {
    for (const auto& input : given) {
      const Tensor* tensor = std::get_if<Tensor>(&input);
      operands.push_back(tensor != nullptr ? add_constant(graph, *tensor) : std::get<0>(input));
      if (tensor != nullptr) constants.push_back(&operands.back()->get());
    }
    return add_node(graph, text_from(op_type), operands, settings, options);
  } catch (...) {
    for (Value* constant : constants) constant->block().erase(constant);
    throw;
  }
}

void set_input_of(const Graph& graph, Object node, int64_t index, Object value) {
  const NodeRef reader = node_from(graph, node);
  const size_t position = input_position(reader, index);
  if (!is_constant(value)) return set_input(reader, position, operand_from(graph, value));
  const Tensor tensor = tensor_from(value);
  const ModelLock lock(graph.model());
  const ValueRef constant = add_constant(graph, tensor);
  try {
    set_input(reader, position, constant);
  } catch (...) {
    constant.get().block().erase(&constant.get());
    throw;
  }
}

void set_attribute_of(const Graph& graph, Object node, Object name, Object value) {
  const std::string key = text_from(name);
  set_attribute(node_from(graph, node), key,
                value.is_none() ? std::nullopt : std::optional(attribute_from(key, value)));
}

void bypass_node(const Graph& graph, Object node, int64_t input) {
  const NodeRef target = node_from(graph, node);
  bypass(target, input_position(target, input));
}

void rename_part(const Graph& graph, Object part, Object name) {
  if (nb::isinstance<NodeRef>(part)) return rename(node_from(graph, part), text_from(name));
  rename(value_from(graph, part), text_from(name));
}

ValueRef pin_value(const Graph& graph, Object value, Object array) {
  const ValueRef target = value_from(graph, value);
  return pin(target, tensor_from(array, target.dtype()));
}

void replace_weight_of(const Graph& graph, Object weight, Object array) {
  const ValueRef target = value_from(graph, weight);
  replace_weight(target, tensor_from(array, target.dtype()));
}

void free_batch_of(const Graph& graph, Object name, Object samples) {
  const std::string dimension = text_from(name);
  const std::vector<ValueInfo> inputs = graph.inputs();
  Borrower borrower;
  FreeBatchOptions options;
  for (const nb::object& sample :
       nb::hasattr(samples, "items") ? std::vector{nb::borrow(samples)} : items_of(samples)) {
    if (!nb::hasattr(sample, "items"))
      fail("a sample must be a dict of arrays by input name, not {}", kind_of(sample));
    auto& feeds = options.samples.emplace_back();
    for (const Object item : sample.attr("items")()) {
      const std::string key = text_from(nb::object(item[0]));
      const auto input =
          std::find_if(inputs.begin(), inputs.end(), [&](const ValueInfo& i) { return i.name == key; });
      feeds[key] = borrower.datum(nb::object(item[1]), input != inputs.end() ? &*input : nullptr);
    }
  }
  SignalWatch signals;
  options.interrupted = [&signals] { return signals.raised(); };
  run_released(signals, [&] { free_batch(graph, dimension, options); });
}

Graph merge_sources(Object first, Object second, Object connections) {
  std::vector<std::pair<std::string, std::string>> pairs;
  const bool is_mapping = nb::hasattr(connections, "items");
  for (const nb::object& item :
       items_of(is_mapping ? connections.attr("items")() : nb::borrow(connections))) {
    const std::vector<std::string> names = texts_from(item);
    if (names.size() != 2)
      fail("a connection must name an output and an input but is {}", nb::repr(item).c_str());
    pairs.emplace_back(names[0], names[1]);
  }
  return merge(graph_from(first), graph_from(second), pairs);
}

void bind_queries() {
  class_of<Graph>()
      .def("value", value_from, "name"_a, "The value of this name, at any depth.")
      .def("node", node_from, "name"_a, "The node of this name or path, at any depth.")
      .def(
          "values",
          [](const Graph& graph, Object name) { return list_of(find_values(graph, text_from(name))); },
          "name"_a = "*", "The values, at any depth, whose names match a shell pattern.")
      .def(
          "nodes",
          [](const Graph& graph, Object op_type, Object name) {
            return list_of(find_nodes(graph, text_from(op_type), text_from(name)));
          },
          "op_type"_a = "*", nb::kw_only(), "name"_a = "*",
          "The nodes, at any depth, whose types and names match shell patterns.")
      .def("chains", chains, "op_types"_a,
           "Each run of nodes of these types in which each reads the one before.")
      .def(
          "check", [](const Graph& graph) { check(graph); },
          "Raises at the first node whose operator refuses its inputs.");
}

void bind_node_edits() {
  class_of<Graph>()
      .def("add_node", add_node_to, "op_type"_a, "inputs"_a, "attributes"_a = nb::none(), nb::kw_only(),
           "outputs"_a = 1, "name"_a = "", "domain"_a = "", "body"_a = nb::none(),
           "Adds a node. An input may be an array, and `outputs` is a count or a list of names.")
      .def("set_input", set_input_of, "node"_a, "index"_a, "value"_a.none(),
           "Changes one input, to a value or an array. None leaves it out.")
      .def("set_attribute", set_attribute_of, "node"_a, "name"_a, "value"_a.none(),
           "Changes one attribute. None removes it.")
      .def(
          "replace",
          [](const Graph& graph, Object value, Object replacement) {
            replace(value_from(graph, value), value_from(graph, replacement));
          },
          "value"_a, "replacement"_a,
          "Makes all that reads `value` read `replacement`. An output keeps its name.")
      .def(
          "insert_after",
          [](const Graph& graph, Object value, Object result) {
            insert_after(value_from(graph, value), value_from(graph, result));
          },
          "value"_a, "result"_a, "As `replace`, but the nodes that compute `result` go on reading `value`.")
      .def(
          "remove", [](const Graph& graph, Object node) { remove(node_from(graph, node)); }, "node"_a,
          "Removes a node whose results nothing reads.")
      .def("bypass", bypass_node, "node"_a, "input"_a = 0,
           "Removes a node, and gives its readers this input of it.")
      .def("rename", rename_part, "part"_a, "name"_a, "Renames a Value or a Node. A str names a value.");
}

void bind_value_edits() {
  class_of<Graph>()
      .def(
          "add_input",
          [](const Graph& graph, Object name, Object dtype, Object shape) {
            return add_input(graph, text_from(name), dtype_from(dtype), shape_from(shape));
          },
          "name"_a, "dtype"_a, "shape"_a.none(), "Adds an input. A dynamic size is a name or None.")
      .def(
          "add_constant",
          [](const Graph& graph, Object array, Object name) {
            return add_constant(graph, tensor_from(array), text_from(name));
          },
          "array"_a, "name"_a = "", "Adds a copy of the array, which every body can read.")
      .def("pin", pin_value, "value"_a, "array"_a,
           "Replaces a value by a constant, and returns that. A scalar fills a known shape.")
      .def("replace_weight", replace_weight_of, "weight"_a, "array"_a,
           "Gives a constant other elements, of the same type and of any shape.")
      .def(
          "expose",
          [](const Graph& graph, Object value, Object name) {
            return expose(value_from(graph, value), text_from(name));
          },
          "value"_a, "name"_a = "", "Makes a value an output. A Loop stacks it along a new first axis.")
      .def(
          "remove_output", [](const Graph& graph, Object name) { remove_output(graph, text_from(name)); },
          "name"_a, "Takes an output off the list. `prune` then removes what only it needed.")
      .def(
          "declare",
          [](const Graph& graph, Object value, Object dtype, Object shape) {
            declare(value_from(graph, value), dtype_from(dtype), shape_from(shape));
          },
          "value"_a, "dtype"_a, "shape"_a.none(),
          "Gives an input another type, or states one that inference cannot find.")
      .def(
          "fix_dimension",
          [](const Graph& graph, Object name, int64_t size) { fix_dimension(graph, text_from(name), size); },
          "name"_a, "size"_a, "Gives a size to a dynamic dimension.")
      .def("free_batch", free_batch_of, "name"_a = "batch", nb::kw_only(), "samples"_a = nb::none(),
           "Makes the inputs' constant first size dynamic, and mends the shapes into which it was baked. "
           "Raises "
           "unless a batch then gives what its rows give. `samples` is a list of feeds to check that with.");
}

}  // namespace

void bind_edit(nb::module_& module) {
  bind_queries();
  bind_node_edits();
  bind_value_edits();
  const auto copy_graph = [](const Graph& graph) { return copy(graph); };
  class_of<Graph>()
      .def("copy", copy_graph, "A graph that can be edited apart from this one. They share their weights.")
      .def("__copy__", copy_graph)
      .def("__deepcopy__", [](const Graph& graph, Object /*memo*/) { return copy(graph); })
      .def(
          "prune", [](const Graph& graph, bool inputs) { return prune(graph, {.inputs = inputs}); },
          nb::kw_only(), "inputs"_a = false,
          "Removes all that the outputs do not need, Loop states too, and returns the count of nodes "
          "removed.")
      .def(
          "extract",
          [](const Graph& graph, Object inputs, Object outputs) {
            return extract(graph, values_from(graph, inputs), values_from(graph, outputs));
          },
          "inputs"_a = nb::none(), "outputs"_a = nb::none(),
          "A new graph that computes `outputs` from `inputs` and from any other input that is still needed.");
  module.def(
      "merge", merge_sources, "first"_a, "second"_a, "connections"_a = nb::none(),
      "A new graph in which outputs of `first` feed inputs of `second`, as `connections` pairs their names.");
}

}  // namespace tensorgraft::python
