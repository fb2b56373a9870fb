#include "core/quantities.h"

#include <fmt/format.h>

namespace tensorgraft {

std::string bytes_text(uint64_t bytes) {
  if (bytes < 1000) return fmt::format("{} bytes", bytes);
  constexpr std::string_view kPrefixes = "kMGTPE";
  double amount = static_cast<double>(bytes) / 1000;
  size_t prefix = 0;
  for (; amount >= 1000; ++prefix) amount /= 1000;
  return fmt::format("{:.1f} {}B", amount, kPrefixes[prefix]);
}

std::string duration_text(double milliseconds) {
  if (milliseconds < 1) return fmt::format("{:.1f} us", milliseconds * 1000);
  if (milliseconds < 1000) return fmt::format("{:.2f} ms", milliseconds);
  return fmt::format("{:.2f} s", milliseconds / 1000);
}

}  // namespace tensorgraft
