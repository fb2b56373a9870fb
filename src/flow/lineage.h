#pragma once

#include "flow/topology.h"

namespace tensorgraft::flow {

/// Where an item comes from: for each traced stage, by number, the step that it descends from, or 0. A step
/// is the nth item on each output of one call, and steps count up from 1 over the life of the stage. So along
/// any queue, no part of an origin decreases. It is empty in a pipeline that traces nothing.
using Origin = std::vector<int64_t>;

/// Some of a stage's inputs, whose items are paired if they descend from the same steps.
struct Group {
  /// Inputs, or earlier groups, which are numbered after the inputs.
  std::vector<int> members;
  /// Stages that all the members descend from. With none, they share only the request.
  std::vector<int> keys;
};

/// What a stage has to know of the origins of its items.
struct Lineage {
  /// The closest relatives come first, and the last group holds all the rest.
  std::vector<Group> groups;
  /// For each input and then each group, the traced stages that its items descend from.
  std::vector<std::vector<int>> inherited;
  /// The same for the stage's own items. It includes the stage itself, if that is traced.
  std::vector<int> bequeathed;
  /// Outputs that a later stage pairs, step by step.
  std::vector<int> in_step;
  bool is_traced = false;
  size_t origin_size = 0;
};

/// The lineage of each stage, and then that of the outputs. A stage is traced only if some join needs it.
std::vector<Lineage> trace(const Topology& topology);

}  // namespace tensorgraft::flow
