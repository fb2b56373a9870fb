#include "edit/builder/literals.h"

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "edit/types.h"

namespace tensorgraft {
namespace {

DType own_type(const Tensor& literal) {
  if (literal.size() == 0 || is_integer(literal.dtype())) return DType::kInt64;
  return is_float(literal.dtype()) ? DType::kFloat32 : literal.dtype();
}

/// For literals that share a type with no other argument. `lead` is the first argument's.
DType choose_type(uint32_t group, DType own, DType lead, bool follows_lead) {
  const bool wants_float = is_float(own) || follows_lead || !allows(group, own);
  if (wants_float && is_float(lead) && allows(group, lead)) return lead;
  for (const DType dtype : {own, DType::kInt64, DType::kInt32, DType::kFloat32, DType::kBool}) {
    if (allows(group, dtype)) return dtype;
  }
  return own;
}

void check_whole_numbers_fit(const Tensor& literal, const Tensor& converted) {
  const Tensor wanted = convert(literal, DType::kFloat64);
  const Tensor got = convert(converted, DType::kFloat64);
  for (int64_t i = 0; i < literal.size(); ++i) {
    const double number = wanted.data<double>()[i];
    if (number != got.data<double>()[i]) {
      fail("the literal {:.0f} does not fit in {}", number, name_of(converted.dtype()));
    }
  }
}

}  // namespace

Argument Argument::literal(Tensor elements) {
  Argument argument(std::move(elements));
  argument.is_literal_ = argument.is_given();
  return argument;
}

Type type_of_argument(const Argument& argument) {
  if (argument.value()) {
    const ModelLock lock(argument.value()->graph().model());
    ensure_types(argument.value()->graph().model());
    return known_type(argument.value()->get());
  }
  if (!argument.is_given()) return {};
  const Tensor& tensor = argument.tensor();
  return Type::of(argument.is_literal() ? own_type(tensor) : tensor.dtype(), to_dims(tensor.shape()));
}

std::vector<DType> literal_types(const std::string& op_type, const Signature* signature,
                                 const Arguments& arguments) {
  // With nothing known of the operator, only floats follow the first argument.
  constexpr uint32_t kAnything = ~0U;
  const auto group_of = [&](size_t i) {
    const Signature::Input* input = signature != nullptr ? signature->input(i) : nullptr;
    return input != nullptr && signature->groups[input->group] != 0 ? static_cast<int>(input->group) : -1;
  };
  std::vector<DType> types(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (!arguments[i].is_literal()) continue;
    const int group = group_of(i);
    DType own = own_type(arguments[i].tensor());
    for (size_t j = 0; group >= 0 && j < arguments.size() && types[i] == DType::kUndefined; ++j) {
      if (group_of(j) != group) continue;
      const DType other = type_of_argument(arguments[j]).dtype;
      if (!arguments[j].is_literal()) types[i] = other;
      if (is_float(other)) own = other;
    }
    if (types[i] != DType::kUndefined) continue;
    // Pow allows an integer exponent, but runtimes are fastest with one of the base's type.
    types[i] = choose_type(group >= 0 ? signature->groups[group] : kAnything, own,
                           type_of_argument(arguments[0]).dtype, op_type == "Pow");
  }
  return types;
}

Tensor constant_from(const Argument& argument, DType dtype) {
  const Tensor& tensor = argument.tensor();
  if (!tensor.defined())
    fail("expected an array or a literal but got {}", argument.value() ? "a value" : "nothing");
  if (!argument.is_literal()) return tensor.clone();
  if (dtype == DType::kUndefined) dtype = own_type(tensor);
  if (tensor.size() == 0) return {dtype, tensor.shape()};
  if (dtype == tensor.dtype()) return tensor.clone();
  const bool is_whole = is_integer(dtype) || dtype == DType::kBool;
  if (is_whole && is_float(tensor.dtype())) {
    fail("the literal {} is a float where {} is needed; write an integer, or cast the other operand",
         to_vector<double>(tensor)[0], name_of(dtype));
  }
  if (dtype == DType::kString || tensor.dtype() == DType::kString) {
    fail("a literal of {} cannot stand for {}", name_of(own_type(tensor)), name_of(dtype));
  }
  Tensor converted = convert(tensor, dtype);
  if (is_whole) check_whole_numbers_fit(tensor, converted);
  return converted;
}

}  // namespace tensorgraft
