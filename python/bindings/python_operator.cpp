// Operators whose `infer` and `compute` are Python functions.

#include <algorithm>

#include "arrays.h"
#include "core/arrays/strided_copy.h"
#include "custom/results.h"
#include "edit/attributes.h"
#include "gil.h"
#include "handles.h"
#include "ir/model_lock.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/named_op.h"

namespace tensorgraft::python {
namespace {

/// Calls `function(inputs, attributes)`. An exception becomes the cause of an Error that names the node.
nb::object call_for(const Call& call, nb::handle function, const nb::list& inputs) {
  nb::dict attributes;
  for (const Attribute& attribute : call.node().attributes) {
    if (const auto value = attribute_value(attribute))
      attributes[to_python(attribute.name)] = attribute_to_python(*value);
  }
  const Busy busy;
  try {
    return checked(outliving_exit([&] {
      return PyObject_CallFunctionObjArgs(function.ptr(), inputs.ptr(), attributes.ptr(), nullptr);
    }));
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;
    std::throw_with_nested(Error(ErrorKind::kInvalidArgument,
                                 fmt::format("{}: {}: {}", call.node().path(), kind_of(error.value()),
                                             text_from(nb::str(error.value())))));
  }
}

nb::object size_to_python(const Dim& size) {
  return size.is_constant() ? nb::int_(size.value()) : nb::cast(size, nb::rv_policy::copy);
}

Dim size_from(nb::handle size) {
  if (size.is_none()) return Dim::unknown();
  if (nb::isinstance<Dim>(size)) return nb::cast<Dim>(size);
  int64_t number = 0;
  if (!nb::try_cast(size, number))
    fail("a size must be an integer or None but is {}", nb::repr(size).c_str());
  return number;
}

void infer_in_python(nb::handle function, Inference& in) {
  const HeldGil gil;
  nb::list inputs;
  for (size_t i = 0; i < in.input_count(); ++i) {
    if (!in.has_input(i)) {
      inputs.append(nb::none());
      continue;
    }
    nb::list shape;
    for (const Dim& size : in.shape(i)) shape.append(size_to_python(size));
    inputs.append(nb::make_tuple(numpy_dtype(in.dtype(i)), shape));
  }
  size_t index = 0;
  for (const nb::handle result : call_for(in, function, inputs)) {
    Dims shape;
    for (const nb::handle size : nb::object(result[1])) shape.push_back(size_from(size));
    declare_result(in, index++, dtype_from(result[0]), std::move(shape));
  }
}

/// An array may be kept, if only by a traceback, so one whose memory is the engine's is a copy.
void compute_in_python(nb::handle function, KernelCall& k) {
  const auto& op = static_cast<const NamedOp&>(k.op());
  const HeldGil gil;
  nb::list inputs;
  for (size_t i = 0; i < k.input_count(); ++i) {
    const bool is_updated = std::count(op.updated.begin(), op.updated.end(), i) > 0;
    inputs.append(!k.has_input(i) ? nb::none()
                  : is_updated    ? to_python(Datum(k.input(i).clone()))
                                  : read_only_array(k.input(i)));
  }
  Borrower borrower;
  size_t index = 0;
  for (const nb::handle array : call_for(k, function, inputs)) {
    const Tensor made = borrower.datum(array, nullptr).tensor();
    Tensor output = allocate_result(k, index++, made.dtype(), made.shape());
    copy_elements(made.dtype(), made.bytes(), output.bytes(), made.size());
  }
}

void define(nb::handle name, nb::handle domain, const nb::list& inputs, nb::handle defaults,
            const nb::list& required, const nb::list& optional, size_t results, nb::handle infer,
            nb::handle compute, bool is_pure, bool replace) {
  NamedOp op(text_from(name), text_from(domain));
  for (const nb::handle input : inputs) {
    const std::string use = text_from(input[1]);
    op.add_input(text_from(input[0]), use == "updated"    ? NamedOp::Use::kUpdated
                                      : use == "optional" ? NamedOp::Use::kOptional
                                                          : NamedOp::Use::kRead);
  }
  for (Attribute& fallback : to_attributes({"", op.full_name()}, attributes_from(defaults)))
    op.attribute(std::move(fallback));
  for (const nb::handle attribute : required) op.required(text_from(attribute));
  for (const nb::handle attribute : optional) op.optional(text_from(attribute));
  op.declared_results = results;
  if (!is_pure) op.traits(kRandom);
  if (!infer.is_none()) op.infer_results = [infer](Inference& in) { infer_in_python(infer, in); };
  op.compute = [compute](KernelCall& k) { compute_in_python(compute, k); };
  add_named_ops({op}, replace);
  // A record is never removed.
  infer.inc_ref();
  compute.inc_ref();
}

}  // namespace

void bind_python_operator(nb::module_& module) {
  const nb::class_<Dim> expression(module, "Expression");
  module.def("combine_sizes", [](nb::handle operation, nb::handle a, nb::handle b) {
    return size_to_python(combine_sizes(text_from(operation).at(0), size_from(a), size_from(b)));
  });
  module.def("size_text", [](const Dim& size) { return to_python(size.text()); });
  module.def("define_operator", define, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg());
}

}  // namespace tensorgraft::python
