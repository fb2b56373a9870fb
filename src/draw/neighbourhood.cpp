#include "draw/neighbourhood.h"

#include <algorithm>

#include "core/fail.h"
#include "core/function_ref.h"
#include "core/nearest.h"

namespace tensorgraft::draw {
namespace {

int find_box(const Diagram& diagram, const std::string& name) {
  const auto find = [&](FunctionRef<bool(const Box&)> fits) {
    std::vector<int> found;
    std::vector<std::string> paths;
    for (int box = 0; box < std::ssize(diagram.boxes); ++box) {
      if (!fits(diagram.boxes[box])) continue;
      found.push_back(box);
      paths.push_back(diagram.boxes[box].path);
    }
    // A difference may have one path twice, for a node and for the one that replaced it.
    if (std::ranges::adjacent_find(paths, std::not_equal_to()) != paths.end())
      fail("'{}' could be any of {}; give one of those paths", name, listed(paths));
    return found.empty() ? kNone : found.back();
  };
  int box = find([&](const Box& b) { return !b.is_port() && b.path == name; });
  if (box == kNone) box = find([&](const Box& b) { return !b.is_port() && b.name == name; });
  if (box == kNone)
    box = find([&](const Box& b) { return !b.is_port() && std::ranges::count(b.results, name) > 0; });
  if (box == kNone) box = find([&](const Box& b) { return b.name == name; });
  if (box != kNone) return box;
  std::vector<std::string> names;
  for (const Box& other : diagram.boxes) {
    names.push_back(other.path);
    names.insert(names.end(), other.results.begin(), other.results.end());
  }
  fail("there is no node or computed value named '{}'{}", name, nearest_names(name, std::move(names)));
}

void reach(const Diagram& diagram, int start, int depth, int Wire::*near, int Wire::*far,
           std::vector<bool>& kept) {
  std::vector<std::vector<int>> next(diagram.boxes.size());
  for (const Wire& wire : diagram.wires) next[wire.*near].push_back(wire.*far);
  std::vector<int> front = {start};
  kept[start] = true;
  for (; depth > 0 && !front.empty(); --depth) {
    for (const int box : std::exchange(front, {})) {
      for (const int other : std::exchange(next[box], {})) {
        kept[other] = true;
        front.push_back(other);
      }
    }
  }
}

}  // namespace

Diagram neighbourhood(const Diagram& whole, const std::string& name, int depth) {
  const int centre = find_box(whole, name);
  std::vector<bool> kept(whole.boxes.size());
  reach(whole, centre, depth, &Wire::from, &Wire::to, kept);
  reach(whole, centre, depth, &Wire::to, &Wire::from, kept);
  std::vector<bool> shown = kept;
  for (const Wire& wire : whole.wires) {
    if (kept[wire.to]) shown[wire.from] = true;
  }

  Diagram part = {.groups = whole.groups,
                  .cost = whole.cost,
                  .costs_are_errors = whole.costs_are_errors,
                  .is_difference = whole.is_difference,
                  .run = whole.run};
  std::vector<int> places(kept.size(), kNone);
  for (size_t box = 0; box < kept.size(); ++box) {
    if (!shown[box]) continue;
    places[box] = part.add(whole.boxes[box]);
    if (kept[box] || whole.boxes[box].is_port()) continue;
    part.boxes.back().role = Role::kElsewhere;
    part.boxes.back().cost = 0;
    part.boxes.back().lines.clear();
  }
  part.centre = places[centre];
  for (Group& group : part.groups) group.owner = group.owner != kNone ? places[group.owner] : kNone;
  for (Wire wire : whole.wires) {
    if (!kept[wire.to]) continue;
    wire.from = places[wire.from];
    wire.to = places[wire.to];
    part.wires.push_back(std::move(wire));
  }
  return part;
}

}  // namespace tensorgraft::draw
