#include "draw/contents.h"

namespace tensorgraft::draw {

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
