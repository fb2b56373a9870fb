#include "ops/unicode.h"

#include <bit>
#include <clocale>
#include <cwctype>

#include "core/fail.h"

namespace tensorgraft {
namespace {

/// How many bytes follow the first in the shortest encoding.
int trailing_bytes(char32_t point) { return point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3; }

locale_t utf8_locale() {
  static const locale_t found = [] {
    const locale_t plain = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return plain != nullptr ? plain : newlocale(LC_CTYPE_MASK, "en_US.UTF-8", nullptr);
  }();
  if (found == nullptr) {
    fail(ErrorKind::kUnsupported, "changing case beyond ASCII needs the locale C.UTF-8 or en_US.UTF-8");
  }
  return found;
}

}  // namespace

std::u32string decode_utf8(std::string_view text) {
  std::u32string points;
  for (size_t at = 0; at < text.size();) {
    const auto first = static_cast<unsigned char>(text[at]);
    const int ones = std::countl_one(first);
    const int trailing = ones == 0 ? 0 : ones - 1;
    char32_t point = first & (0x7F >> ones);
    bool is_valid = ones != 1 && at + trailing < text.size();
    for (int i = 1; is_valid && i <= trailing; ++i) {
      is_valid = (text[at + i] & 0xC0) == 0x80;
      point = point << 6 | (text[at + i] & 0x3F);
    }
    if (!is_valid || trailing != trailing_bytes(point) || point > 0x10FFFF) {
      fail("a string is not valid UTF-8 at byte {}", at);
    }
    points.push_back(point);
    at += 1 + trailing;
  }
  return points;
}

std::string encode_utf8(std::u32string_view points) {
  std::string text;
  for (const char32_t point : points) {
    const int trailing = trailing_bytes(point);
    text.push_back(static_cast<char>((trailing == 0 ? 0 : 0xFF80 >> trailing) | point >> (6 * trailing)));
    for (int i = trailing; i-- > 0;) text.push_back(static_cast<char>(0x80 | (point >> (6 * i) & 0x3F)));
  }
  return text;
}

char32_t to_lower(char32_t point) {
  if (point >= 0x80) return towlower_l(point, utf8_locale());
  return point >= 'A' && point <= 'Z' ? point - 'A' + 'a' : point;
}

char32_t to_upper(char32_t point) {
  if (point >= 0x80) return towupper_l(point, utf8_locale());
  return point >= 'a' && point <= 'z' ? point - 'a' + 'A' : point;
}

}  // namespace tensorgraft
