#include "draw/contents.h"

#include <algorithm>
#include <tuple>

#include "core/fail.h"

namespace tensorgraft::draw {

std::string main_operators(const Contents& contents, size_t most_characters) {
  constexpr Role kMostTellingFirst[] = {Role::kProduct, Role::kControl, Role::kOther, Role::kElementwise};
  std::vector<std::tuple<ptrdiff_t, int, std::string_view>> ranked;
  for (const auto& [title, tally] : contents.operators)
    ranked.emplace_back(std::ranges::find(kMostTellingFirst, tally.first) - kMostTellingFirst, -tally.second,
                        title);
  std::ranges::sort(ranked);
  std::string text;
  for (const auto& [rank, count, title] : ranked) {
    std::string longer = fmt::format("{}{}{} {}", text, text.empty() ? "" : ", ", -count, title);
    if (!text.empty() && longer.size() > most_characters) break;
    text = std::move(longer);
  }
  return text;
}

std::vector<Contents> contents_of(const Diagram& diagram) {
  std::vector<Contents> all(diagram.groups.size());
  for (int index = 0; index < std::ssize(diagram.boxes); ++index) {
    const Box& box = diagram.boxes[index];
    all[box.group].own_boxes.push_back(index);
    for (int group = box.group; group != kNone; group = diagram.groups[group].parent) {
      ++all[group].boxes;
      all[group].nodes += box.is_port() ? 0 : 1;
      ++all[group].changes[static_cast<size_t>(box.change)];
      all[group].cost += box.cost;
      if (box.is_port()) continue;
      auto& [role, count] = all[group].operators.try_emplace(box.title, box.role, 0).first->second;
      ++count;
    }
  }
  for (int group = 1; group < std::ssize(all); ++group) {
    if (all[group].boxes > 0) all[diagram.groups[group].parent].own_groups.push_back(group);
  }
  for (int wire = 0; wire < std::ssize(diagram.wires); ++wire) {
    for (const int end : {diagram.wires[wire].from, diagram.wires[wire].to}) {
      for (int group = diagram.boxes[end].group; group != kNone; group = diagram.groups[group].parent) {
        std::vector<int>& wires = all[group].wires;
        if (wires.empty() || wires.back() != wire) wires.push_back(wire);
      }
    }
  }
  return all;
}

}  // namespace tensorgraft::draw
