#include "builder.h"

#include "core/fail.h"
#include "edit/builder/draft.h"
#include "tensorgraft/ops.h"

namespace tensorgraft::python {
namespace {

using namespace nb::literals;
using ops::Results;

bool is_list(nb::handle object) { return PyList_Check(object.ptr()) || PyTuple_Check(object.ptr()); }

/// NumPy's scalars derive from Python's, but have a width.
bool is_literal(nb::handle object) {
  PyObject* pointer = object.ptr();
  return is_list(object) || PyLong_Check(pointer) || PyFloat_CheckExact(pointer) ||
         PyUnicode_Check(pointer) || PyRange_Check(pointer);
}

ValueRef value_from(std::string_view what, nb::handle object) {
  if (!nb::isinstance<ValueRef>(object)) fail("{} must be a Value, not {}", what, kind_of(object));
  return nb::cast<ValueRef>(object);
}

nb::list add_node(const Builder& builder, nb::handle op_type, nb::handle inputs, nb::handle attributes,
                  int64_t outputs, nb::handle domain) {
  ArgumentReader reader;
  return list_of(builder.node(text_from(op_type), reader.many(inputs), attributes_from(attributes), outputs,
                              text_from(domain)));
}

nb::list apply(nb::handle op_type, nb::handle inputs, nb::handle attributes, int64_t outputs,
               nb::handle domain, nb::handle builder) {
  if (builder.is_none()) {
    Arguments values;
    for (const nb::handle input : inputs) {
      if (nb::isinstance<ValueRef>(input)) values.emplace_back(nb::cast<ValueRef>(input));
    }
    return add_node(Builder(graph_of(text_from(op_type), values)), op_type, inputs, attributes, outputs,
                    domain);
  }
  if (!nb::isinstance<Builder>(builder))
    fail("the first argument must be a Builder, not {}", kind_of(builder));
  return add_node(nb::cast<const Builder&>(builder), op_type, inputs, attributes, outputs, domain);
}

nb::list if_(nb::handle condition, nb::handle then_branch, nb::handle else_branch) {
  ArgumentReader reader;
  return list_of(ops::if_(
      value_from("the condition", condition), [&] { return reader.many(then_branch()); },
      [&] { return reader.many(else_branch()); }));
}

nb::list loop(nb::handle body, nb::handle states, nb::handle trips, nb::handle goes_on) {
  ArgumentReader reader;
  ops::LoopOptions options{reader.one(trips)};
  if (!goes_on.is_none()) {
    options.while_ = [&](const Results& now) {
      return value_from("the result of while_", goes_on(*list_of(now)));
    };
  }
  const auto call = [&](const ValueRef& trip, const Results& now) {
    return reader.many(body(nb::cast(trip, nb::rv_policy::copy), *list_of(now)));
  };
  return list_of(ops::loop(call, reader.many(states), options));
}

nb::list scan(nb::handle body, nb::handle states, nb::handle inputs) {
  ArgumentReader reader;
  const auto call = [&](const Results& now, const Results& rows) {
    return reader.many(body(*list_of(now), *list_of(rows)));
  };
  return list_of(ops::scan(call, reader.many(states), reader.many(inputs)));
}

nb::list sequence_map(nb::handle body, nb::handle inputs) {
  ArgumentReader reader;
  const auto call = [&](const Results& items) { return reader.many(body(*list_of(items))); };
  return list_of(ops::sequence_map(call, reader.many(inputs)));
}

/// A name scope as a context manager.
struct NameScope {
  Builder builder;
  std::string name;
  std::vector<Builder::Scope> entered;
};

void bind_name_scope(nb::module_& module) {
  nb::class_<NameScope>(module, "NameScope")
      .def("__enter__", [](NameScope& self) { self.entered.push_back(self.builder.scope(self.name)); })
      .def("__exit__", [](NameScope& self, const nb::args&) {
        if (!self.entered.empty()) self.entered.pop_back();
      });
}

void make_builder(Builder* self, nb::handle source, nb::handle opset) {
  if (nb::isinstance<Graph>(source)) {
    if (!opset.is_none()) fail("a graph that exists already keeps its own opset");
    new (self) Builder(nb::cast<Graph>(source));
    return;
  }
  int version = Builder::kDefaultOpset;
  if (!opset.is_none() && !nb::try_cast(opset, version)) {
    fail("opset must be a small integer but is {}", nb::repr(opset).c_str());
  }
  new (self) Builder(text_from(source), version);
}

ValueRef add_input(const Builder& builder, nb::handle name, nb::handle dtype, nb::handle shape) {
  if (shape.is_none()) fail("an input needs a shape; a size that is not known is a name or None");
  return builder.input(text_from(name), dtype_from(dtype), *shape_from(shape));
}

ValueRef add_constant(const Builder& builder, nb::handle elements, nb::handle name) {
  ArgumentReader reader;
  return builder.constant(reader.one(elements), text_from(name));
}

void add_output(const Builder& builder, nb::handle name, nb::handle value, nb::handle shape) {
  builder.output(text_from(name), value_from("an output", value), shape_from(shape));
}

}  // namespace

Argument ArgumentReader::one(nb::handle object) {
  if (object.is_none()) return {};
  if (nb::isinstance<ValueRef>(object)) return nb::cast<ValueRef>(object);
  if (is_list(object)) {
    for (const nb::handle item : object) {
      if (nb::isinstance<ValueRef>(item))
        fail("a literal cannot hold a Value; join the parts with ops.concat");
    }
  }
  Tensor tensor = borrower_.datum(object, nullptr).tensor();
  return is_literal(object) ? Argument::literal(std::move(tensor)) : Argument(std::move(tensor));
}

Arguments ArgumentReader::many(nb::handle list) {
  if (!is_list(list)) fail("expected a list of inputs but got one {}", kind_of(list));
  Arguments arguments;
  for (const nb::handle item : list) arguments.push_back(one(item));
  return arguments;
}

void bind_builder(nb::module_& module) {
  bind_name_scope(module);
  nb::class_<Builder>(
      module, "Builder",
      "Makes a graph of the given name, or adds to a Graph. The operators are in `tensorgraft.ops`.")
      .def("__init__", make_builder, "graph"_a = "graph", nb::kw_only(), "opset"_a = nb::none())
      .def_prop_ro("graph", &Builder::graph, nb::rv_policy::copy,
                   "The graph itself and not a copy: it goes on growing with later calls.")
      .def("input", add_input, "name"_a, "dtype"_a.none(), "shape"_a.none(),
           "A size is a number, the name of a dynamic dimension, or None.")
      .def("constant", add_constant, "elements"_a.none(), "name"_a = "", "A copy of an array or a literal.")
      .def("output", add_output, "name"_a, "value"_a.none(), "shape"_a = nb::none(),
           "`shape` declares what inference cannot tell.")
      .def("node", add_node, "op_type"_a, "inputs"_a, "attributes"_a = nb::none(), nb::kw_only(),
           "outputs"_a = 1, "domain"_a = "",
           "Any operator without bodies, by name: for other domains, and for optional outputs.")
      .def(
          "scope",
          [](const Builder& builder, nb::handle name) {
            return NameScope{builder, text_from(name), {}};
          },
          "name"_a, "A context in which the names of new nodes and constants start with 'NAME/'.");
  module.def("apply", apply, "op_type"_a, "inputs"_a, "attributes"_a = nb::none(), "outputs"_a = 1,
             "domain"_a = "", "builder"_a = nb::none());
  module.def("if_", if_);
  module.def("loop", loop, "body"_a, "states"_a, "trips"_a.none(), "while_"_a.none());
  module.def("scan", scan);
  module.def("sequence_map", sequence_map);
  bind_value_operators();
}

}  // namespace tensorgraft::python
