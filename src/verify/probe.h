#pragma once

// Finds where a decoder stops when its model never chooses to: the token choice is pinned, and only the
// control logic that remains is run.

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "tensorgraft/graph.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

struct ProbeOptions {
  std::string argmax;  ///< The name or path of the ArgMax that picks the token; found if empty.
  std::string output;  ///< The output that holds the tokens; found if empty.
  int64_t token = 7;   ///< What the ArgMax is taken to pick at every step.
  /// The end token. By default it is the constant with which the Loop compares its tokens.
  std::optional<int64_t> eos;
  int64_t most_tokens = 20000;          ///< Where a Loop that does not stop is stopped.
  std::map<std::string, Shape> shapes;  ///< As for `random_feeds`.
  std::function<bool()> interrupted;
};

struct ProbeResult {
  Graph control;  ///< What is left of the model.
  std::string loop;
  std::string argmax;
  std::string output;
  std::optional<int64_t> eos;
  bool stopped = false;   ///< Whether the Loop ended by itself within `most_tokens`.
  int64_t generated = 0;  ///< The Loop's trips.
  int64_t length = 0;     ///< The tokens in the output, with those that it started from.
  std::optional<int64_t> last_token;
  bool has_eos = false;  ///< Whether the end token is among the generated ones.
};

/// Leaves `graph` as it is. Throws with the candidates if the ArgMax, the output or the end token is
/// ambiguous.
ProbeResult probe(const Graph& graph, const ProbeOptions& options);

}  // namespace tensorgraft
