#include "handles.h"

#include "arrays.h"
#include "core/fail.h"
#include "edit/types.h"
#include "ir/text.h"

namespace tensorgraft::python {
namespace {

template <class Handle>
nb::class_<Handle> bind_handle(nb::module_& module, const char* name, const char* doc) {
  return nb::class_<Handle>(module, name, doc)
      .def_prop_ro("is_alive", &Handle::is_alive, "False once it has been removed. All else then raises.")
      .def_prop_ro("graph", &Handle::graph, nb::rv_policy::copy, "The graph that it belongs to.")
      .def("__eq__", &Handle::operator==, nb::is_operator())
      .def("__hash__", &Handle::hash);
}

nb::tuple operands_to_python(const Operands& operands) {
  nb::list list;
  for (const std::optional<ValueRef>& operand : operands) list.append(handle_or_none(operand));
  return nb::tuple(list);
}

nb::object dtype_of_value(const ValueRef& value) {
  const DType dtype = value.dtype();
  return dtype == DType::kUndefined ? nb::none() : nb::borrow(numpy_dtype(dtype));
}

nb::object constant_of(const ValueRef& value) {
  const std::optional<Tensor> tensor = value.constant();
  return tensor ? read_only_array(*tensor) : nb::none();
}

nb::object value_summary(const ValueRef& value) {
  const ModelLock lock(value.graph().model());
  if (!value.is_alive()) return to_python("<tensorgraft.Value: removed>");
  ensure_types(value.graph().model());
  return to_python(
      printable(fmt::format("<tensorgraft.Value '{}': {}>", value.name(), known_type(value.get()).text())));
}

/// A snapshot that refuses writes, which would otherwise be lost in silence.
nb::object frozen(const nb::dict& entries) { return checked(PyDictProxy_New(entries.ptr())); }

nb::object attributes_of(const NodeRef& node) {
  nb::dict attributes;
  for (const auto& [name, value] : node.attributes())
    attributes[to_python(name)] = attribute_to_python(value);
  return frozen(attributes);
}

nb::object bodies_of(const NodeRef& node) {
  nb::dict bodies;
  for (const auto& [name, body] : node.bodies())
    bodies[to_python(name)] = nb::cast(body, nb::rv_policy::copy);
  return frozen(bodies);
}

nb::object node_summary(const NodeRef& node) {
  if (!node.is_alive()) return to_python("<tensorgraft.Node: removed>");
  return to_python(printable(fmt::format("<tensorgraft.Node '{}': {}>", node.path(), node.op_type())));
}

nb::object body_summary(const BodyRef& body) {
  const ModelLock lock(body.graph().model(), ModelLock::kRead);
  if (!body.is_alive()) return to_python("<tensorgraft.Body: removed>");
  const std::string owner = body.owner() ? body.owner()->path() : "the graph";
  return to_python(
      printable(fmt::format("<tensorgraft.Body of {}: {} nodes>", owner, body.get().node_count())));
}

void bind_value(nb::module_& module) {
  bind_handle<ValueRef>(module, "Value", "An input, a constant or a node's result.")
      .def_prop_ro("body", &ValueRef::body, "Where it is defined.")
      .def_prop_ro("name", [](const ValueRef& value) { return to_python(value.name()); })
      .def_prop_ro("dtype", dtype_of_value, "The element type, or None if it is unknown.")
      .def_prop_ro(
          "shape", [](const ValueRef& value) { return shape_to_python(value.shape()); },
          "A dynamic size is a name, an expression or None. The whole is None if the rank is unknown.")
      .def_prop_ro(
          "producer", [](const ValueRef& value) { return handle_or_none(value.producer()); },
          "The node that makes it; None for an input or a constant.")
      .def_prop_ro(
          "users", [](const ValueRef& value) { return list_of(value.users()); },
          "The nodes that read it, at any depth.")
      .def_prop_ro("constant", constant_of,
                   "The elements of an initializer or a Constant, read-only; or None.")
      .def("__repr__", value_summary);
}

void bind_node(nb::module_& module) {
  bind_handle<NodeRef>(module, "Node", "An operator applied to values.")
      .def_prop_ro("body", &NodeRef::body, "The body that it is in.")
      .def_prop_ro("name", [](const NodeRef& node) { return to_python(node.name()); })
      .def_prop_ro(
          "path", [](const NodeRef& node) { return to_python(node.path()); },
          "The names from the main graph down.")
      .def_prop_ro("op_type", [](const NodeRef& node) { return to_python(node.op_type()); })
      .def_prop_ro("domain", [](const NodeRef& node) { return to_python(node.domain()); })
      .def_prop_ro(
          "inputs", [](const NodeRef& node) { return operands_to_python(node.inputs()); },
          "An optional input that was left out is None.")
      .def_prop_ro("outputs", [](const NodeRef& node) { return operands_to_python(node.outputs()); })
      .def_prop_ro(
          "output", [](const NodeRef& node) { return node.output(); }, "The first output.")
      .def_prop_ro("attributes", attributes_of, "The attributes that the node sets, without its bodies.")
      .def_prop_ro("bodies", bodies_of, "The graphs that it owns, by attribute name.")
      .def("__repr__", node_summary);
}

void bind_body(nb::module_& module) {
  bind_handle<BodyRef>(module, "Body", "The main graph, or a graph that a node such as If or Loop owns.")
      .def_prop_ro(
          "owner", [](const BodyRef& body) { return handle_or_none(body.owner()); },
          "None for the main graph.")
      .def_prop_ro("inputs", [](const BodyRef& body) { return nb::tuple(list_of(body.inputs())); })
      .def_prop_ro("outputs", [](const BodyRef& body) { return nb::tuple(list_of(body.outputs())); })
      .def_prop_ro(
          "nodes", [](const BodyRef& body) { return nb::tuple(list_of(body.nodes())); },
          "Its own nodes, in an order in which they can run.")
      .def("__repr__", body_summary);
}

}  // namespace

void bind_handles(nb::module_& module) {
  bind_value(module);
  bind_node(module);
  bind_body(module);
  class_of<Graph>()
      .def_prop_ro(
          "body", [](const Graph& graph) { return BodyRef(graph); }, "The main graph's nodes and values.")
      .def(
          "__eq__", [](const Graph& a, const Graph& b) { return &a.model() == &b.model(); },
          nb::is_operator())
      .def("__hash__", [](const Graph& graph) { return BodyRef(graph).hash(); });
}

}  // namespace tensorgraft::python
