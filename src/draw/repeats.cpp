#include "draw/repeats.h"

#include <algorithm>
#include <tuple>

namespace tensorgraft::draw {
namespace {

/// The search takes time in proportion to it.
constexpr size_t kLongestPeriod = 1000;

/// A stretch in which each symbol equals the one a period later.
struct Stretch {
  size_t start;
  size_t end;
  size_t period;

  size_t covered() const { return (end - start) / period * period; }
};

std::vector<Stretch> find_stretches(std::span<const int> symbols) {
  std::vector<Stretch> stretches;
  for (size_t period = 1; period <= std::min(kLongestPeriod, symbols.size() / 2); ++period) {
    // Two copies hold a multiple of the period, so only those places need a look.
    for (size_t at = 0; at + period < symbols.size(); at += period) {
      size_t start = at;
      size_t end = at;
      while (start > 0 && symbols[start - 1] == symbols[start - 1 + period]) --start;
      while (end + period < symbols.size() && symbols[end] == symbols[end + period]) ++end;
      if (end - start >= period) stretches.push_back({start, end + period, period});
      at = end / period * period;
    }
  }
  return stretches;
}

}  // namespace

std::vector<Repeat> find_repeats(std::span<const int> symbols, std::span<const int> crossings) {
  std::vector<Stretch> stretches = find_stretches(symbols);
  std::ranges::sort(stretches, [](const Stretch& a, const Stretch& b) {
    return std::tuple(b.covered(), a.period, a.start) < std::tuple(a.covered(), b.period, b.start);
  });
  std::vector<bool> is_taken(symbols.size());
  std::vector<Repeat> repeats;
  for (const Stretch& stretch : stretches) {
    size_t start = stretch.start;
    while (start < stretch.end && is_taken[start]) ++start;
    size_t end = start;
    while (end < stretch.end && !is_taken[end]) ++end;
    const size_t count = (end - start) / stretch.period;
    if (count < 2) continue;
    const size_t length = count * stretch.period;
    // The second copy's start is what is judged, as the first may follow something narrower.
    const auto choices = crossings.subspan(start + stretch.period, end - start - length + 1);
    start += std::ranges::min_element(choices) - choices.begin();
    std::fill_n(is_taken.begin() + static_cast<ptrdiff_t>(start), length, true);
    repeats.push_back({start, stretch.period, count});
  }
  std::ranges::sort(repeats, {}, &Repeat::start);
  return repeats;
}

}  // namespace tensorgraft::draw
