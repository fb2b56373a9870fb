#include "core/utf8.h"

#include <algorithm>
namespace tensorgraft {
namespace {

bool is_scalar_value(char32_t code) { return code < 0xd800 || (code >= 0xe000 && code <= 0x10ffff); }

size_t encoded_length(char32_t code) { return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000); }

}  // namespace

std::optional<char32_t> take_code_point(std::string_view& text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  const size_t trailing = 1 + (lead >= 0xe0) + (lead >= 0xf0);
  if (lead < 0xc0 || lead >= 0xf8 || text.size() < trailing) return std::nullopt;
  char32_t code = lead & (0x3f >> trailing);
  for (size_t i = 0; i < trailing; ++i) {
    if ((text[i] & 0xc0) != 0x80) return std::nullopt;
    code = code << 6 | (text[i] & 0x3f);
  }
  if (!is_scalar_value(code) || encoded_length(code) != trailing + 1) return std::nullopt;
  text.remove_prefix(trailing);
  return code;
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
}

bool append_code_point(std::string& text, char32_t code) {
  if (!is_scalar_value(code)) return false;
  constexpr unsigned kLeads[] = {0x00, 0xc0, 0xe0, 0xf0};
  size_t trailing = encoded_length(code) - 1;
  text += static_cast<char>(kLeads[trailing] | code >> (6 * trailing));
  while (trailing-- > 0) text += static_cast<char>(0x80 | (code >> (6 * trailing) & 0x3f));
  return true;
}

}  // namespace tensorgraft
