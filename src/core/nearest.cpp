#include "core/nearest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace tensorgraft {
namespace {

/// Comparing takes the product of the lengths, and names differ most at their ends.
constexpr size_t kLongestCompared = 128;

std::string comparable(std::string_view name) {
  std::string text(name.substr(name.size() - std::min(name.size(), kLongestCompared)));
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return text;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

}  // namespace

std::string nearest_names(std::string_view wanted, std::vector<std::string> names) {
  constexpr size_t kMostOffered = 3;
  std::sort(names.begin(), names.end());
  names.erase(std::unique(names.begin(), names.end()), names.end());
  std::erase(names, "");
  const std::string target = comparable(wanted);
  std::vector<std::pair<size_t, size_t>> ranking;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string name = comparable(names[i]);
    // People often give only a part of an exporter's long name.
    const bool holds_target = name.find(target) != std::string::npos;
    ranking.emplace_back(
        holds_target ? name.size() - target.size() : kLongestCompared * edit_distance(target, name), i);
  }
  std::sort(ranking.begin(), ranking.end());
  ranking.resize(std::min(ranking.size(), kMostOffered));
  std::vector<std::string> offered;
  offered.reserve(ranking.size());
  for (const auto& [distance, index] : ranking) offered.push_back("'" + names[index] + "'");
  if (offered.empty()) return "";
  return (offered.size() == 1 ? "; the nearest is " : "; the nearest are ") + listed(offered);
}

std::string listed(const std::vector<std::string>& items) {
  constexpr size_t kMostListed = 12;
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i == kMostListed) return text + " and " + std::to_string(items.size() - i) + " more";
    text += (i == 0 ? "" : i + 1 == items.size() ? " and " : ", ") + items[i];
  }
  return text;
}

}  // namespace tensorgraft
