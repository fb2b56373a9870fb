#pragma once

#include "draw/diagram.h"
#include "tensorgraft/graph.h"
#include "tensorgraft/profile.h"

namespace tensorgraft::draw {

/// A box for each node at every depth. Constants are written in the boxes that read them.
Diagram diagram_of(const Graph& graph);

/// Gives each step's time to the box that does most of its work. Throws if no step is of this graph.
void add_times(Diagram& diagram, const Profile& profile);

}  // namespace tensorgraft::draw
