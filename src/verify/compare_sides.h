#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tensorgraft/compare.h"
#include "tensorgraft/error.h"

namespace tensorgraft {

/// Gives a graph's outputs in their order.
using Runner = std::function<std::vector<Datum>(const Feeds&)>;

/// A model, and the engine that runs it and the graphs that are derived from it.
struct Side {
  Graph graph;
  std::function<Runner(const Graph&)> compile;
  bool is_tuned = false;
};

Side side_on(const Graph& graph, Engine engine, const std::function<bool()>& interrupted,
             const std::string& device = "cpu");

/// `compare`, with any engines.
Comparison compare_sides(Side reference, Side candidate, const CompareOptions& options);

/// The message of a failure that a comparison can outlive. An interruption is thrown on.
std::string failure_text(const Error& error);

}  // namespace tensorgraft
