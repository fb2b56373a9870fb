#pragma once

#include "tensorgraft/graph.h"

namespace tensorgraft {

/// Moves the graph, in place, to a newer version of ONNX's operator set, and restates each node whose form or
/// meaning has changed since. Functions are inlined. Returns the version that it had. Throws if that is newer
/// than `version`, or if a node has no such form; the graph then computes what it did.
int raise_opset(const Graph& graph, int version);

}  // namespace tensorgraft
