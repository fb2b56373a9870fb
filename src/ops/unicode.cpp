#include "ops/unicode.h"

#include <clocale>
#include <cwctype>

#include "core/fail.h"
#include "core/utf8.h"
#include "core/watch.h"

namespace tensorgraft {
namespace {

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
  for (std::string_view rest = text; !rest.empty();) {
    pace(8);
    const size_t at = text.size() - rest.size();
    const std::optional<char32_t> point = take_code_point(rest);
    if (!point) fail("a string is not valid UTF-8 at byte {}", at);
    points.push_back(*point);
  }
  return points;
}

std::string encode_utf8(std::u32string_view points) {
  std::string text;
  for (const char32_t point : points) append_code_point(text, point);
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
