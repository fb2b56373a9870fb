#include "draw/palette.h"

#include <algorithm>
#include <cmath>

#include "core/fail.h"

namespace tensorgraft::draw {

Colours colours_of(Role role) {
  switch (role) {
    case Role::kInput:
    case Role::kOutput:
      return {"#e2e8f0", "#475569"};
    case Role::kElsewhere:
      return {"#ffffff", "#94a3b8"};
    case Role::kProduct:
      return {"#dbeafe", "#3b6fc4"};
    case Role::kElementwise:
      return {"#e0f5ec", "#3f9673"};
    case Role::kMovement:
      return {"#f7f1e3", "#a8915c"};
    case Role::kShape:
      return {"#ffffff", "#cbd5e1"};
    case Role::kControl:
      return {"#fde7ef", "#c04f7c"};
    case Role::kOther:
      break;
  }
  return {"#ede7fb", "#7c62c4"};
}

Colours colours_of(Change change) {
  switch (change) {
    case Change::kAdded:
      return {"#d3f5dc", "#1a7f37"};
    case Change::kRemoved:
      return {"#ffdcd9", "#cf222e"};
    case Change::kChanged:
      return {"#fff0b8", "#b07d00"};
    case Change::kSame:
      break;
  }
  return {"#f8fafc", "#a8b3c2"};
}

Colours colours_of_heat(double heat) {
  if (!(heat > 0)) return colours_of(Change::kSame);
  // The root keeps the lesser times from all looking white.
  const double strength = std::sqrt(std::min(heat, 1.0));
  const auto mix = [&](int cold, int hot) { return std::lround(cold + (hot - cold) * strength); };
  return {fmt::format("#{:02x}{:02x}{:02x}", mix(255, 250), mix(250, 130), mix(232, 80)), "#b4532a"};
}

std::vector<LegendEntry> legend_of(const Diagram& diagram) {
  if (diagram.is_difference) {
    return {{"added", colours_of(Change::kAdded)},
            {"removed", colours_of(Change::kRemoved)},
            {"changed", colours_of(Change::kChanged)}};
  }
  if (diagram.costs_are_errors)
    return {{"no error", colours_of_heat(0)},
            {"a little", colours_of_heat(0.05)},
            {"most error here", colours_of_heat(1)}};
  if (diagram.cost > 0)
    return {{"no time", colours_of_heat(0)},
            {"quick", colours_of_heat(0.05)},
            {"slowest here", colours_of_heat(1)}};
  constexpr std::pair<Role, const char*> kMeanings[] = {
      {Role::kProduct, "products"}, {Role::kElementwise, "elementwise"}, {Role::kMovement, "data movement"},
      {Role::kShape, "sizes"},      {Role::kControl, "control flow"},    {Role::kOther, "other"}};
  std::vector<LegendEntry> legend;
  for (const auto& [role, meaning] : kMeanings) {
    if (std::ranges::count(diagram.boxes, role, &Box::role) > 0)
      legend.push_back({meaning, colours_of(role)});
  }
  if (legend.size() == 1) legend.clear();
  return legend;
}

}  // namespace tensorgraft::draw
