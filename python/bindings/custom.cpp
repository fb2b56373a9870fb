// Calls operators on arrays, and loads plug-ins.

#include "tensorgraft/custom.h"

#include <nanobind/ndarray.h>

#include <algorithm>

#include "arrays.h"
#include "core/fail.h"
#include "handles.h"
#include "ops/named_op.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

/// Throws unless writing to `tensor` changes `value`.
void expect_writable(nb::handle value, const Tensor& tensor) {
  const void* address = nullptr;
  bool is_writable = false;
  if (is_array(value)) {
    const nb::object data = value.attr("__array_interface__")["data"];
    address = PyLong_AsVoidPtr(nb::object(data[0]).ptr());
    is_writable = nb::cast<bool>(value.attr("flags").attr("writeable"));
  } else if (!nb::hasattr(value, "__dlpack__")) {
    fail("it is updated in place, so it must be a NumPy array or a DLPack tensor, not {}", kind_of(value));
  } else if (nb::ndarray<> lent; nb::try_cast(value, lent, /*convert=*/false)) {
    address = lent.data();
    is_writable = true;
  }
  if (!is_writable) fail("it is updated in place, but is read-only");
  if (tensor.size() > 0 && address != tensor.bytes()) {
    fail("it is updated in place, so it must be contiguous, aligned and in the machine's byte order");
  }
}

nb::list call(nb::handle name, nb::handle domain, const nb::list& values, nb::handle attributes) {
  const NamedOp& op = named_op(text_from(name), text_from(domain));
  Borrower borrower;
  std::vector<Tensor> inputs;
  for (const nb::handle value : values) {
    const size_t index = inputs.size();
    try {
      inputs.push_back(value.is_none() ? Tensor() : borrower.datum(value, nullptr).tensor());
      if (std::count(op.updated.begin(), op.updated.end(), index) > 0) expect_writable(value, inputs.back());
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}: {}", op.type, op.input_names.at(index), error.what());
    }
  }
  const AttributeMap settings = attributes_from(attributes);
  std::vector<Tensor> results;
  run_interruptibly([&] { results = call_operator({op.type, op.domain}, inputs, settings); });
  nb::list arrays;
  for (const Tensor& result : results) arrays.append(to_python(Datum(result)));
  return arrays;
}

nb::list names_to_python(const std::vector<std::string>& names) {
  nb::list list;
  for (const std::string& name : names) list.append(to_python(name));
  return list;
}

nb::tuple signature(nb::handle name, nb::handle domain) {
  const NamedOp& op = named_op(text_from(name), text_from(domain));
  std::vector<std::string> updated;
  for (const size_t input : op.updated) updated.push_back(op.input_names[input]);
  return nb::make_tuple(names_to_python(op.input_names), op.least_inputs, names_to_python(updated),
                        names_to_python(op.attribute_names()), op.result_count());
}

nb::list load(const nb::bytes& path) {
  nb::list names;
  for (const OperatorName& name : load_plugin(std::string(path.c_str(), path.size()))) {
    names.append(names_to_python({name.name, name.domain}));
  }
  return names;
}

}  // namespace

void bind_custom(nb::module_& module) {
  module.def("call_operator", call);
  module.def("operator_signature", signature);
  module.def("load_plugin", load);
}

}  // namespace tensorgraft::python
