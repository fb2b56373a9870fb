#pragma once

#include "quantise/job.h"

namespace tensorgraft::quantise {

/// A simplified copy of the graph, of at least that opset, in which every layer is a plain node with a
/// constant weight. Its types are inferred.
Graph prepared(const Graph& graph, int opset, const Job& job);

/// Gives `graph` the nodes of `result`, which was made from a prepared copy of it.
void replace_contents(const Graph& graph, const Graph& result);

}  // namespace tensorgraft::quantise
