#pragma once

#include <array>
#include <map>

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// What a group holds.
struct Contents {
  std::vector<int> own_boxes;
  std::vector<int> own_groups;  ///< Those that are not empty.

  // The rest is of every depth.
  std::vector<int> wires;  ///< With at least one end inside.
  size_t boxes = 0;
  size_t nodes = 0;                 ///< The boxes that are not ports.
  std::array<size_t, 4> changes{};  ///< Boxes, by Change.
  double cost = 0;
  std::map<std::string, std::pair<Role, int>> operators;  ///< How many nodes each has.

  size_t count(Change change) const { return changes[static_cast<size_t>(change)]; }
};

/// What says most of a group, as in "4 MatMul, 1 Softmax". Empty if it has no nodes.
std::string main_operators(const Contents& contents, size_t most_characters);

/// For each group.
std::vector<Contents> contents_of(const Diagram& diagram);

}  // namespace tensorgraft::draw
