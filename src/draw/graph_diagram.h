#pragma once

#include "draw/diagram.h"
#include "tensorgraft/graph.h"
#include "tensorgraft/profile.h"
#include "tensorgraft/quantize.h"

namespace tensorgraft::draw {

/// A box for each node at every depth. Constants are written in the boxes that read them.
Diagram diagram_of(const Graph& graph);

/// Gives each step's time to the box that does most of its work. Throws if no step is of this graph.
void add_times(Diagram& diagram, const Profile& profile);

/// Gives each layer's box its share of the error. The graph may be the original or the quantised one. Throws
/// if the report has no shares, or no layer of this graph.
void add_errors(Diagram& diagram, const QuantizeReport& report);

}  // namespace tensorgraft::draw
