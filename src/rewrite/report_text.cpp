#include <algorithm>

#include "core/fail.h"
#include "ir/text.h"
#include "tensorgraft/optimize.h"

namespace tensorgraft {
namespace {

using Counts = std::map<std::string, int>;

size_t widest(const Counts& counts, size_t least) {
  for (const auto& [name, count] : counts) least = std::max(least, name.size());
  return least;
}

int count_of(const Counts& counts, const std::string& name) {
  const auto found = counts.find(name);
  return found != counts.end() ? found->second : 0;
}

std::string operators_text(const Counts& before, const Counts& after) {
  Counts all = before;
  all.insert(after.begin(), after.end());
  const size_t width = widest(all, 8);
  std::string text = fmt::format("{:{}}  {:>7}  {:>7}\n", "Operators", width + 2, "before", "after");
  int total_before = 0;
  int total_after = 0;
  for (const auto& [name, count] : all) {
    total_before += count_of(before, name);
    total_after += count_of(after, name);
    text += fmt::format("  {:{}}  {:7}  {:7}\n", printable(name), width, count_of(before, name),
                        count_of(after, name));
  }
  return text + fmt::format("  {:{}}  {:7}  {:7}\n", "total", width, total_before, total_after);
}

/// A model repeats its layers, so each pass shows a few reasons, and each reason once.
std::string near_misses_text(const std::vector<NearMiss>& misses) {
  constexpr size_t kMostReasons = 3;
  std::map<std::string, std::vector<const NearMiss*>> by_pass;
  for (const NearMiss& miss : misses) by_pass[miss.pass].push_back(&miss);
  std::string text = "Nearly fired\n";
  for (auto& [pass, rest] : by_pass) {
    for (size_t shown = 0; shown < kMostReasons && !rest.empty(); ++shown) {
      const NearMiss& first = *rest[0];
      const size_t alike =
          std::erase_if(rest, [&](const NearMiss* miss) { return miss->reason == first.reason; });
      const std::string others = alike > 1 ? fmt::format(" and {} more", alike - 1) : "";
      text += fmt::format("  {} at {}{}: {}\n", pass, printable(first.node), others, printable(first.reason));
    }
    if (!rest.empty()) text += fmt::format("  {} at {} more, for other reasons\n", pass, rest.size());
  }
  return text;
}

}  // namespace

std::string OptimizeReport::text() const {
  std::string text = operators_text(before, after) + (fired.empty() ? "No pass fired\n" : "Fired\n");
  for (const auto& [pass, count] : fired)
    text += fmt::format("  {:{}}  {:7}\n", pass, widest(fired, 0), count);
  if (!near_misses.empty()) text += near_misses_text(near_misses);
  text.pop_back();
  return text;
}

}  // namespace tensorgraft
