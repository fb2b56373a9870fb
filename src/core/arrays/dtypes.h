#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "tensorgraft/dtype.h"

namespace tensorgraft {

/// The bits that one element takes in a file.
int bits_of(DType dtype);

/// Real floating-point types of any width.
bool is_float(DType dtype);
/// Signed and unsigned integers; not bool.
bool is_integer(DType dtype);
bool is_signed_integer(DType dtype);

/// The type that ONNX numbers `code`, if we know it.
std::optional<DType> dtype_from_code(int64_t code);
std::optional<DType> dtype_from_name(std::string_view name);

}  // namespace tensorgraft
