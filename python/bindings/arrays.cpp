#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "dlpack.h"
#include "maps.h"

namespace tensorgraft::python {
namespace {

static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are handed to NumPy as they are");

/// The type number of NumPy 2's StringDType, which headers that also serve NumPy 1 do not name.
constexpr int kVariableString = 2056;

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

/// A new reference, for the NumPy calls that steal one.
PyArray_Descr* new_descr(DType dtype) {
  return reinterpret_cast<PyArray_Descr*>(numpy_dtype(dtype).inc_ref().ptr());
}

DType element_type(nb::handle array) {
  const int number = PyArray_TYPE(as_array(array));
  if (number == NPY_OBJECT || PyTypeNum_ISSTRING(number) || number == kVariableString) return DType::kString;
  // Asking a dtype for its name runs Python code, which takes longer than a small model does.
  static std::array<DType, NPY_NTYPES_LEGACY> builtin = {};
  const bool is_builtin = number >= 0 && number < NPY_NTYPES_LEGACY;
  if (is_builtin && builtin[number] != DType::kUndefined) return builtin[number];
  const std::string name = text_from(array.attr("dtype").attr("name"));
  const std::optional<DType> dtype = dtype_from_name(name);
  if (!dtype) fail("ONNX has no element type {}", name);
  if (is_builtin) builtin[number] = *dtype;
  return *dtype;
}

/// An array over `data` that keeps `owner` alive. Strides are in bytes, and null for a dense array.
template <class Owner>
nb::object view(DType dtype, std::span<const int64_t> shape, const int64_t* strides, const void* data,
                Owner owner, int flags) {
  if (shape.size() > NPY_MAXDIMS) fail("NumPy cannot hold a tensor of rank {}", shape.size());
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, new_descr(dtype), static_cast<int>(shape.size()),
      reinterpret_cast<const npy_intp*>(shape.data()), reinterpret_cast<const npy_intp*>(strides),
      const_cast<void*>(data), flags, nullptr));
  nb::capsule base(new Owner(std::move(owner)),
                   [](void* held) noexcept { delete static_cast<Owner*>(held); });
  if (PyArray_SetBaseObject(as_array(array), base.release().ptr()) < 0) throw nb::python_error();
  return array;
}

nb::object strings_to_array(const Tensor& tensor) {
  nb::object array =
      checked(PyArray_Empty(tensor.rank(), reinterpret_cast<const npy_intp*>(tensor.shape().data()),
                            new_descr(DType::kString), /*is_f_order=*/0));
  auto* slot = static_cast<PyObject**>(PyArray_DATA(as_array(array)));
  for (const std::string& text : tensor.data<std::string>()) {
    Py_XDECREF(std::exchange(*slot++, to_python(text).release().ptr()));
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
  }
  return array;
}

nb::object to_array(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return strings_to_array(tensor);
  const Tensor owned = tensor.owner() ? tensor : tensor.clone();
  return view(owned.dtype(), owned.shape(), nullptr, owned.bytes(), owned.owner(), NPY_ARRAY_WRITEABLE);
}

/// Unlike `numpy.from_dlpack`, this knows bfloat16 and the 8-bit floats.
nb::object dlpack_to_array(nb::handle given) {
  const nb::object value = without_lazy_flags(given);
  nb::ndarray<nb::ro> source;
  if (!nb::try_cast(value, source, /*convert=*/false)) {
    fail("this {} cannot be read through DLPack; pass a NumPy array", kind_of(value));
  }
  if (source.device_type() != nb::device::cpu::value &&
      source.device_type() != nb::device::cuda_host::value) {
    fail("this {} is on DLPack device type {}; move it to the CPU", kind_of(value), source.device_type());
  }
  const DType dtype = dtype_from_dlpack(source.dtype());
  Shape strides(source.ndim());
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    strides[axis] = source.stride(axis) * static_cast<int64_t>(size_of(dtype));
  }
  return view(dtype, {source.shape_ptr(), source.ndim()}, strides.data(), source.data(), source, 0);
}

/// Python's own numbers and lists have no width, so they take the declared one unless that loses their kind.
nb::object literal_to_array(nb::handle value, DType declared) {
  const nb::object asarray = nb::module_::import_("numpy").attr("asarray");
  try {
    nb::object array = asarray(value);
    const DType found = element_type(array);
    // NumPy would drop a string's trailing zeros, and spell out any numbers beside it.
    if (found == DType::kString) return asarray(value, numpy_dtype(found));
    if (declared == DType::kUndefined || PyArray_IsScalar(value.ptr(), Generic)) return array;
    const bool fits = found == DType::kBool
                          ? declared == found
                          : is_float(declared) || (is_integer(found) && is_integer(declared));
    return fits || PyArray_SIZE(as_array(array)) == 0 ? asarray(value, numpy_dtype(declared)) : array;
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_ValueError) && !error.matches(PyExc_OverflowError)) throw;
    fail("this {} is not a tensor: {}", kind_of(value), nb::str(error.value()).c_str());
  }
}

Tensor strings_from(nb::handle array, Shape shape) {
  const nb::object objects =
      checked(PyArray_FromArray(as_array(array), new_descr(DType::kString), NPY_ARRAY_CARRAY_RO));
  auto* slot = static_cast<PyObject**>(PyArray_DATA(as_array(objects)));
  Tensor tensor(DType::kString, std::move(shape));
  for (std::string& text : tensor.data<std::string>()) {
    PyObject* element = *slot++;
    if (element == nullptr) element = Py_None;
    if (PyBytes_Check(element)) {
      text.assign(PyBytes_AsString(element), PyBytes_Size(element));
    } else if (PyUnicode_Check(element)) {
      text = text_from(element);
    } else {
      fail("expected an array of numbers or of strings but found a {} object", kind_of(element));
    }
  }
  return tensor;
}

/// The bits that are set in any byte. Lanes let the loop vectorise.
std::byte bits_in_use(std::span<const std::byte> bytes) {
  std::array<std::byte, 32> lanes{};
  for (; bytes.size() >= lanes.size(); bytes = bytes.subspan(lanes.size())) {
    for (size_t i = 0; i < lanes.size(); ++i) lanes[i] |= bytes[i];
  }
  std::byte seen{};
  for (const std::byte lane : lanes) seen |= lane;
  for (const std::byte rest : bytes) seen |= rest;
  return seen;
}

/// An array viewed from raw bytes may have bits set outside its elements, which kernels take to be zero.
Tensor without_stray_bits(Tensor tensor) {
  const bool is_bool = tensor.dtype() == DType::kBool;
  const int bits = is_bool ? 1 : bits_of(tensor.dtype());
  if (bits >= 8) return tensor;
  const auto mask = static_cast<std::byte>((1U << bits) - 1);
  const std::byte seen = bits_in_use({tensor.bytes(), tensor.byte_size()});
  if ((seen & mask) == seen) return tensor;
  Tensor clean = tensor.clone();
  for (std::byte& element : std::span(clean.bytes(), clean.byte_size())) {
    element = is_bool ? static_cast<std::byte>(element != std::byte{}) : element & mask;
  }
  return clean;
}

}  // namespace

void import_numpy() {
  if (_import_array() < 0) throw nb::python_error();
}

nb::handle numpy_dtype(DType dtype) {
  // Made on first use, so that ml_dtypes is imported only by those who need it, and never freed.
  static std::array<PyObject*, 256> made = {};
  PyObject*& descr = made[static_cast<size_t>(dtype)];
  if (descr == nullptr) {
    if (dtype >= DType::kBFloat16) nb::module_::import_("ml_dtypes");
    const nb::object name = to_python(dtype == DType::kString ? "object" : name_of(dtype));
    descr = nb::module_::import_("numpy").attr("dtype")(name).release().ptr();
  }
  return descr;
}

nb::object to_python(const Datum& datum) {
  if (datum.is_tensor()) return to_array(datum.tensor());
  if (datum.is_none()) return nb::none();
  if (holds_maps(datum)) return to_python(maps_of(datum));
  nb::list arrays;
  for (const Tensor& element : datum.sequence()) arrays.append(to_array(element));
  return arrays;
}

bool is_array(nb::handle object) { return PyArray_Check(object.ptr()); }

Datum Borrower::datum(nb::handle value, const ValueInfo* declared) {
  if (value.is_none()) return {};
  if (declared != nullptr && PyDict_Check(value.ptr())) return make_maps(map_from(value));
  DType dtype = declared != nullptr ? declared->dtype : DType::kUndefined;
  const bool is_list = PyList_Check(value.ptr()) || PyTuple_Check(value.ptr());
  if (!is_list || declared == nullptr || !declared->is_sequence) return tensor(value, dtype);
  std::vector<Tensor> elements;
  for (const nb::handle element : value) elements.push_back(tensor(element, dtype));
  if (!elements.empty()) dtype = elements.front().dtype();
  return {std::move(elements), dtype};
}

Tensor Borrower::tensor(nb::handle value, DType declared) {
  nb::object array = is_array(value)                    ? nb::borrow(value)
                     : nb::hasattr(value, "__dlpack__") ? dlpack_to_array(value)
                                                        : literal_to_array(value, declared);
  const DType dtype = element_type(array);
  const npy_intp* sizes = PyArray_DIMS(as_array(array));
  Shape shape(sizes, sizes + PyArray_NDIM(as_array(array)));
  if (dtype == DType::kString) return strings_from(array, std::move(shape));
  if (!PyArray_ISCARRAY_RO(as_array(array))) {
    array = checked(PyArray_FromArray(as_array(array), new_descr(dtype), NPY_ARRAY_CARRAY_RO));
  }
  const void* data = PyArray_DATA(as_array(array));
  lenders_.push_back(std::move(array));
  return without_stray_bits(Tensor::borrow(dtype, std::move(shape), data));
}

}  // namespace tensorgraft::python
