#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/function_ref.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

/// Whether NumPy has the type without ml_dtypes. Other types are written as float32, int8 or uint8, which
/// hold every value of theirs.
bool is_numpy_type(DType dtype);

/// Reads the bytes of an .npy file, in either byte order and either axis order. `name` is for messages.
Tensor decode_npy(std::string_view bytes, std::string_view name);

/// Gives `sink` the bytes of an .npy file, in pieces.
void encode_npy(const Tensor& tensor, FunctionRef<void(std::string_view)> sink);

Tensor read_npy(const std::filesystem::path& path);

/// The file is replaced whole or not at all.
void write_npy(const std::filesystem::path& path, const Tensor& tensor);

}  // namespace tensorgraft
