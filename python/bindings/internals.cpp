// What the package's own modules and scripts need, and users do not.

#include <algorithm>

#include "arrays.h"
#include "bindings.h"
#include "cli/cli.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "dlpack.h"
#include "edit/attributes.h"
#include "formats/onnx/data_names.h"
#include "gil.h"
#include "handles.h"
#include "ops/registry.h"

namespace tensorgraft::python {
namespace {

DType dtype_numbered(int64_t code) {
  const std::optional<DType> dtype = dtype_from_code(code);
  if (!dtype) fail("ONNX has no element type numbered {}", code);
  return *dtype;
}

nb::dict signature_of(const Op& op) {
  nb::list inputs;
  for (size_t i = 0; i < op.input_names.size(); ++i)
    inputs.append(
        nb::make_tuple(to_python(op.input_names[i]), std::ranges::count(op.optional_inputs, i) > 0));
  nb::list outputs;
  for (const std::string& name : op.output_names) outputs.append(to_python(name));
  nb::dict attributes;
  for (const auto& [name, kind, is_required] : op.settings)
    attributes[to_python(name)] = nb::make_tuple(to_python(std::string(1, kind)), is_required);
  nb::dict defaults;
  for (const Attribute& fallback : op.defaults) {
    if (const auto value = attribute_value(fallback))
      defaults[to_python(fallback.name)] = attribute_to_python(*value);
  }
  nb::dict signature;
  signature["inputs"] = inputs;
  signature["outputs"] = outputs;
  signature["attributes"] = attributes;
  signature["defaults"] = defaults;
  signature["input_counts"] = nb::make_tuple(op.least_inputs, op.most_inputs);
  signature["output_counts"] = nb::make_tuple(op.least_outputs, op.most_outputs);
  return signature;
}

nb::list operators() {
  nb::list records;
  for (const Op* op : Registry::get().all()) {
    const bool has_kernel = op->reference_function != nullptr;
    records.append(nb::make_tuple(to_python(op->domain), to_python(op->type), op->first_version, has_kernel,
                                  signature_of(*op)));
  }
  return records;
}

nb::list own_data_files(nb::handle model) {
  nb::list paths;
  for (const auto& path : onnx::data_of_this_model_alone(path_from(model)))
    paths.append(to_python(path.string()));
  return paths;
}

int command(const nb::list& encoded, nb::handle locate) {
  std::vector<std::string> arguments;
  for (const nb::handle argument : encoded) {
    const auto bytes = nb::cast<nb::bytes>(argument);
    arguments.emplace_back(bytes.c_str(), bytes.size());
  }
  const ReleasedGil released;
  return run_command(arguments, [locate](const std::string& model) {
    const HeldGil acquired;
    try {
      return text_from(locate(to_python(model)));
    } catch (const nb::python_error& error) {
      fail(ErrorKind::kFile, "{}", text_from(nb::str(error.value())));
    }
  });
}

/// Unlike `numpy.from_dlpack`, this takes a capsule, and knows bfloat16 and the 8-bit floats.
nb::object shared_array(nb::handle given) {
  nb::ndarray<nb::ro, nb::device::cpu> source;
  if (!nb::try_cast(without_lazy_flags(given), source, /*convert=*/false))
    fail("this {} is not a DLPack tensor on the CPU", kind_of(given));
  const DType dtype = dtype_from_dlpack(source.dtype());
  nb::dlpack::dtype carrier = source.dtype();
  if (carrier.bits <= 64) carrier.code = static_cast<uint8_t>(nb::dlpack::dtype_code::UInt);
  const std::vector<size_t> shape(source.shape_ptr(), source.shape_ptr() + source.ndim());
  const nb::capsule owner(new decltype(source)(source),
                          [](void* held) noexcept { delete static_cast<decltype(source)*>(held); });
  const nb::ndarray<nb::numpy> bits(const_cast<void*>(source.data()), shape.size(), shape.data(), owner,
                                    source.stride_ptr(), carrier);
  return nb::cast(bits).attr("view")(numpy_dtype(dtype));
}

}  // namespace

void bind_internals(nb::module_& module) {
  module.def("shared_array", shared_array);
  module.def("dtype_of_code", [](int64_t code) { return nb::borrow(numpy_dtype(dtype_numbered(code))); });
  module.def("bits_of_code", [](int64_t code) { return bits_of(dtype_numbered(code)); });
  module.def("code_of_array",
             [](nb::handle array) { return static_cast<int>(Borrower().datum(array, nullptr).dtype()); });
  module.def("own_data_files", own_data_files);
  module.def("operators", operators);
  module.def("run_command", command);
}

}  // namespace tensorgraft::python
