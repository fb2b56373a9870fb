#include "draw/labels.h"

#include <vector>

#include "core/fail.h"
#include "core/utf8.h"
#include "ir/text.h"

namespace tensorgraft::draw {

std::string markup(std::string_view text) {
  std::string result;
  for (const char c : printable(text)) {
    const char* entity = c == '&'   ? "&amp;"
                         : c == '<' ? "&lt;"
                         : c == '>' ? "&gt;"
                         : c == '"' ? "&quot;"
                                    : nullptr;
    entity != nullptr ? result.append(entity) : result.append(1, c);
  }
  return result;
}

std::string shortened(std::string_view text, size_t most) {
  std::vector<std::string_view> tails;
  for (std::string_view rest = text; !rest.empty(); take_code_point(rest)) tails.push_back(rest);
  return tails.size() <= most ? std::string(text) : "…" + std::string(tails[tails.size() - most + 1]);
}

std::string share_text(double cost, const Diagram& diagram) {
  const double share = 100 * cost / diagram.cost;
  if (diagram.costs_are_errors) return fmt::format("{:.{}f}% of the error", share, share < 10 ? 1 : 0);
  const double seconds = cost;
  const std::string time = seconds >= 0.9995      ? fmt::format("{:.2f} s", seconds)
                           : seconds >= 0.9995e-3 ? fmt::format("{:.3g} ms", seconds * 1e3)
                                                  : fmt::format("{:.3g} µs", seconds * 1e6);
  return fmt::format("{}, {:.{}f}%", time, share, share < 10 ? 1 : 0);
}

}  // namespace tensorgraft::draw
