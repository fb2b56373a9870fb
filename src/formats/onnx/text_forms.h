#pragma once

#include <string_view>

namespace tensorgraft::onnx {

/// How much of a file's start tells its form.
inline constexpr size_t kTellingBytes = 4096;

/// Whether the bytes start a model in one of the forms of text that `onnx.save` picks by the file's
/// extension.
bool is_text_form(std::string_view bytes);

/// Throws if so, and says how to convert it.
void refuse_text_forms(std::string_view bytes, std::string_view name);

}  // namespace tensorgraft::onnx
