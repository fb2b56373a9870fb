#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tensorgraft::draw {

/// Asked while Graphviz works. If it returns true, Graphviz is stopped and `kInterrupted` is thrown.
using Interrupted = std::function<bool()>;

/// An `<svg>` element for each DOT graph, from one run of the `dot` on the PATH. Throws `kUnsupported` if
/// there is none.
std::vector<std::string> lay_out(const std::vector<std::string>& graphs, const Interrupted& interrupted);

}  // namespace tensorgraft::draw
