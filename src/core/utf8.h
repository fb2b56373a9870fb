#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tensorgraft {

/// Takes one character off the front of `text`, which is not empty. If that is not valid UTF-8, it takes one
/// byte and returns nothing.
std::optional<char32_t> take_code_point(std::string_view& text);

bool is_ascii(std::string_view text);

/// Returns false, and appends nothing, if `code` is not a Unicode scalar value.
bool append_code_point(std::string& text, char32_t code);

}  // namespace tensorgraft
