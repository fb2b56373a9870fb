#pragma once

#include <vector>

#include "edit/builder/signature.h"
#include "ir/type.h"
#include "tensorgraft/builder.h"

namespace tensorgraft {

/// A literal on its own is bool, int64, float32 or a string.
Type type_of_argument(const Argument& argument);

/// The element type that each literal takes from the other arguments, or kUndefined to keep its own.
/// `signature` is null for an operator that has none.
std::vector<DType> literal_types(const std::string& op_type, const Signature* signature,
                                 const Arguments& arguments);

/// A copy of a tensor or a literal, the latter as `dtype` if that is defined. Throws if that would change
/// the literal by more than a float's rounding.
Tensor constant_from(const Argument& argument, DType dtype = DType::kUndefined);

}  // namespace tensorgraft
