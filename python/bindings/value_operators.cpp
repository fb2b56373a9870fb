// Python's operators on a Value, with NumPy's meaning.

#include "builder.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "edit/builder/draft.h"
#include "edit/builder/literals.h"
#include "tensorgraft/ops.h"

namespace tensorgraft::python {
namespace {

/// `dtype` is the element type of the Value among the operands.
using Binary = ValueRef (*)(Draft& draft, const Argument& a, const Argument& b, DType dtype);

ValueRef divide(Draft& draft, const Argument& a, const Argument& b, DType dtype) {
  if (is_integer(dtype)) {
    fail("'/' would truncate {} operands; cast them to a float type, or use '//' or ops.div", name_of(dtype));
  }
  return draft("Div", {a, b});
}

/// Has the sign of the divisor. For floats, ONNX's Mod has only the other kind before opset 28.
ValueRef modulo(Draft& draft, const Argument& a, const Argument& b, DType dtype) {
  if (!is_float(dtype)) return draft("Mod", {a, b});
  const ValueRef divisor = draft.value(b, dtype);
  const ValueRef rest = draft("Mod", {a, divisor}, {{"fmod", int64_t{1}}});
  const ValueRef is_opposed = draft("Less", {draft("Mul", {rest, draft("Sign", {divisor})}), 0});
  return draft("Where", {is_opposed, draft("Add", {rest, divisor}), rest});
}

ValueRef floor_divide(Draft& draft, const Argument& first, const Argument& second, DType dtype) {
  const ValueRef a = draft.value(first, dtype);
  const ValueRef b = draft.value(second, dtype);
  const ValueRef rest = modulo(draft, a, b, dtype);
  if (is_float(dtype)) return draft("Round", {draft("Div", {draft("Sub", {a, rest}), b})});
  // Div truncates, which is one too many wherever the two kinds of remainder differ.
  const ValueRef quotient = draft("Div", {a, b});
  const ValueRef is_floor = draft("Equal", {rest, draft("Sub", {a, draft("Mul", {quotient, b})})});
  const AttributeMap as_dtype = {{"to", static_cast<int64_t>(dtype)}};
  return draft("Sub", {quotient, draft("Cast", {draft("Not", {is_floor})}, as_dtype)});
}

/// ONNX gives a power the type of its base, so a literal base has to take the exponent's.
ValueRef power(Draft& draft, const Argument& a, const Argument& b, DType dtype) {
  if (is_integer(type_of_argument(a).dtype) && !a.is_literal() && is_float(type_of_argument(b).dtype)) {
    fail("'**' would truncate the power of {}; cast it to a float type", type_of_argument(a).text());
  }
  return draft("Pow", {draft.value(a, dtype), b});
}

struct Operator {
  const char* name;
  const char* reflected;
  const char* op_type;
  const char* for_bools = nullptr;
  Binary composite = nullptr;
};

constexpr Operator kOperators[] = {
    {"__add__", "__radd__", "Add"},
    {"__sub__", "__rsub__", "Sub"},
    {"__mul__", "__rmul__", "Mul"},
    {"__matmul__", "__rmatmul__", "MatMul"},
    {"__truediv__", "__rtruediv__", "Div", nullptr, divide},
    {"__floordiv__", "__rfloordiv__", "Div", nullptr, floor_divide},
    {"__mod__", "__rmod__", "Mod", nullptr, modulo},
    {"__pow__", "__rpow__", "Pow", nullptr, power},
    {"__and__", "__rand__", "BitwiseAnd", "And"},
    {"__or__", "__ror__", "BitwiseOr", "Or"},
    {"__xor__", "__rxor__", "BitwiseXor", "Xor"},
    {"__lt__", nullptr, "Less"},
    {"__le__", nullptr, "LessOrEqual"},
    {"__gt__", nullptr, "Greater"},
    {"__ge__", nullptr, "GreaterOrEqual"},
};

ValueRef combine(const Operator& op, const ValueRef& self, nb::handle other, bool is_reflected) {
  ArgumentReader reader;
  Arguments operands = {self, reader.one(other)};
  if (is_reflected) std::swap(operands[0], operands[1]);
  const DType dtype = self.dtype();
  Draft draft(self.graph(), operands);
  if (op.composite != nullptr) return draft.keep(op.composite(draft, operands[0], operands[1], dtype));
  return draft.keep(
      draft(dtype == DType::kBool && op.for_bools != nullptr ? op.for_bools : op.op_type, operands));
}

ops::Index index_from(ArgumentReader& reader, nb::handle item) {
  if (item.is_none()) return ops::NewAxis();
  if (item.ptr() == Py_Ellipsis) return ops::Ellipsis();
  if (!PySlice_Check(item.ptr())) return reader.one(item);
  ops::Slice slice{reader.one(item.attr("start")), reader.one(item.attr("stop"))};
  const nb::object step = item.attr("step");
  if (!step.is_none() && (PyIndex_Check(step.ptr()) == 0 || !nb::try_cast(step, slice.step))) {
    fail("a slice's step must be an integer that fits in int64, not {}", nb::repr(step).c_str());
  }
  return slice;
}

ValueRef get_item(const ValueRef& self, nb::handle key) {
  ArgumentReader reader;
  std::vector<ops::Index> indices;
  for (const nb::handle item : PyTuple_Check(key.ptr()) ? nb::borrow<nb::tuple>(key) : nb::make_tuple(key)) {
    indices.push_back(index_from(reader, item));
  }
  return ops::index(self, indices);
}

bool refuse_truth(const ValueRef& /*self*/) {
  fail("a Value is neither true nor false until the graph runs; use ops.if_ or ops.where, or 'is None'");
}

}  // namespace

void bind_value_operators() {
  using namespace nb::literals;
  nb::class_<ValueRef> value = class_of<ValueRef>();
  for (const Operator& op : kOperators) {
    for (const bool is_reflected : {false, true}) {
      const char* name = is_reflected ? op.reflected : op.name;
      if (name == nullptr) continue;
      value.def(name, [&op, is_reflected](const ValueRef& self, nb::handle other) {
        return combine(op, self, other, is_reflected);
      });
    }
  }
  value.def("__neg__", [](const ValueRef& x) { return ops::neg(x); })
      .def("__abs__", [](const ValueRef& x) { return ops::abs(x); })
      .def("__invert__",
           [](const ValueRef& x) { return x.dtype() == DType::kBool ? ops::not_(x) : ops::bitwise_not(x); })
      .def("__getitem__", get_item, "key"_a.none())
      .def("__bool__", refuse_truth);
  // Python would otherwise iterate by indexing for ever, and NumPy would apply its operators element by
  // element.
  value.attr("__iter__") = nb::none();
  value.attr("__array_ufunc__") = nb::none();
}

}  // namespace tensorgraft::python
