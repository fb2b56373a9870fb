#pragma once

#include <string>
#include <string_view>

namespace tensorgraft {

/// The code points of UTF-8 text. Throws if it is not valid.
std::u32string decode_utf8(std::string_view text);
std::string encode_utf8(std::u32string_view points);

/// Unicode's one-to-one case mappings. Beyond ASCII they need a UTF-8 locale, and throw if there is none.
char32_t to_lower(char32_t point);
char32_t to_upper(char32_t point);

}  // namespace tensorgraft
