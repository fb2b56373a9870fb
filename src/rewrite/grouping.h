#pragma once

#include <string>
#include <vector>

#include "rewrite/driver.h"

namespace tensorgraft {

/// Nodes that a back end's rule joins into one Group, which takes the place of the match's root.
struct Grouping {
  std::string backend;
  std::string pass;
  /// In an order in which they can run, the root among them. One that is a Group gives its own members.
  std::vector<Node*> members;
  /// What the step reads, in its own order, with nulls if it likes. These are all that the members read from
  /// outside, but for any constants that the step does not need. Each is made before the root.
  Values inputs;

  /// The Group has an output for each result that is read outside it, in the members' order.
  Replacement emit(const Match& match) const;
};

}  // namespace tensorgraft
