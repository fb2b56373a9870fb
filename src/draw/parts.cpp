#include "draw/parts.h"

#include <algorithm>
#include <set>

#include "core/fail.h"
#include "draw/folding.h"
#include "draw/layers.h"

namespace tensorgraft::draw {
namespace {

/// How much the cut ahead of each member is worth keeping.
std::vector<double> worth_of_cuts(const Wiring& wiring, const Members& members) {
  // Long wires cross every cut of a stretch, so each is judged against those around it.
  constexpr size_t kReach = 12;
  const std::vector<int> crossings = wiring.crossings(members);
  std::vector<double> worths(members.size(), 1);
  for (size_t cut = 1; cut < members.size(); ++cut) {
    const size_t start = cut > kReach ? cut - kReach : 1;
    const int fewest =
        std::ranges::min(std::span(crossings).first(std::min(cut + kReach, members.size())).subspan(start));
    const Member& next = members[cut];
    // A product keeps its bias and its activation.
    const bool starts_layer = next.is_block() || wiring.box(next.box).role == Role::kProduct;
    const bool is_by_stack = !next.group.repeats.empty() || !members[cut - 1].group.repeats.empty();
    worths[cut] = (starts_layer ? 3.0 : 1.0) * (is_by_stack ? 3 : 1) / (1 + 2 * (crossings[cut] - fewest));
  }
  return worths;
}

/// The starts of the parts, and then the end.
std::set<size_t> choose_cuts(const Wiring& wiring, const Members& members, size_t most) {
  const std::vector<double> worths = worth_of_cuts(wiring, members);
  std::vector<size_t> boxes_before = {0};
  std::vector<size_t> named_before = {0};
  std::set<size_t> cuts = {0};
  for (const Member& member : members) {
    boxes_before.push_back(boxes_before.back() + member.boxes());
    named_before.push_back(named_before.back() + (member.is_block() && !member.group.is_minor ? 1 : 0));
    cuts.insert(cuts.size());
  }
  // A part that is too small to fold stays as its members.
  const auto shown = [&](size_t start, size_t end) {
    return boxes_before[end] - boxes_before[start] < kSmallestBlock ? end - start : 1;
  };
  std::set<std::pair<double, size_t>> cheapest;
  std::vector<double> costs(members.size());
  const auto price = [&](size_t cut) {
    if (cut == 0 || cut == members.size()) return;
    const auto place = cuts.find(cut);
    cheapest.erase({costs[cut], cut});
    costs[cut] =
        worths[cut] * static_cast<double>(boxes_before[*std::next(place)] - boxes_before[*std::prev(place)]);
    cheapest.emplace(costs[cut], cut);
  };
  for (size_t cut = 1; cut < members.size(); ++cut) price(cut);
  // Once there is room, small parts go on growing, so that none is a mere fragment.
  const size_t least = std::min(boxes_before.back() / most, kFewBoxes);
  const auto is_fragment = [&](size_t start, size_t end) {
    return boxes_before[end] - boxes_before[start] <= least && named_before[end] == named_before[start];
  };
  for (size_t count = members.size(); cuts.size() > 3 && !cheapest.empty();) {
    const size_t cut = cheapest.extract(cheapest.begin()).value().second;
    if (count <= most && !is_fragment(*std::prev(cuts.find(cut)), *std::next(cuts.find(cut)))) continue;
    const auto after = cuts.erase(cuts.find(cut));
    const size_t start = *std::prev(after);
    count = count + shown(start, *after) - shown(start, cut) - shown(cut, *after);
    price(start);
    price(*after);
  }
  return cuts;
}

/// By the blocks in it, or else by the next number.
std::string part_title(const Members& members, int& parts) {
  std::vector<std::string_view> titles;
  for (const Member& member : members) {
    if (member.is_block() && !member.group.is_minor) titles.push_back(member.group.title);
  }
  if (titles.empty()) return fmt::format("part {}", ++parts);
  if (titles.size() == 1) return fmt::format("around {}", titles[0]);
  return fmt::format("{}{}{}", titles.front(), titles.size() == 2 ? " and " : " … ", titles.back());
}

}  // namespace

Members fold_parts(const Wiring& wiring, Members members, size_t most,
                   FunctionRef<Members(Members)> arrange) {
  const std::set<size_t> cuts = choose_cuts(wiring, members, most);
  Members folded;
  int parts = 0;
  for (auto end = std::next(cuts.begin()); end != cuts.end(); ++end) {
    Members inside = take_members(members, *std::prev(end), *end);
    size_t boxes = 0;
    for (const Member& member : inside) boxes += member.boxes();
    if (inside.size() == 1 || boxes < kSmallestBlock) {
      append_members(folded, std::move(inside));
      continue;
    }
    const bool is_stack = !inside.front().kind.empty() && inside.front().kind == inside.back().kind;
    Group group = is_stack ? stack_group(inside) : Group{part_title(inside, parts)};
    folded.push_back(block_of(std::move(group), arrange(std::move(inside))));
  }
  return folded;
}

}  // namespace tensorgraft::draw
