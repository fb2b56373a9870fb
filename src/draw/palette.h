#pragma once

#include <string>
#include <vector>

#include "draw/diagram.h"

namespace tensorgraft::draw {

struct Colours {
  std::string fill;
  std::string border;
};

Colours colours_of(Role role);
Colours colours_of(Change change);
/// From 0 for no time to 1 for the slowest in sight.
Colours colours_of_heat(double heat);

struct LegendEntry {
  std::string meaning;
  Colours colours;
};
/// What the colours of this diagram mean.
std::vector<LegendEntry> legend_of(const Diagram& diagram);

}  // namespace tensorgraft::draw
