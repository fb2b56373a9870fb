#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "tensorgraft/optimize.h"

namespace tensorgraft {

class Node;

/// What the passes have done so far.
struct RewriteReport {
  std::map<std::string, int> fired;  ///< How often, by the name of the pass.
  std::vector<NearMiss> near_misses;
  /// For each node that a rule made, the labels of the model's nodes that went into it.
  std::unordered_map<const Node*, std::vector<std::string>> sources;

  /// Rewriting is deterministic and stops when `rewrites` reaches `most_rewrites`, so bisection finds the one
  /// rewrite that breaks a model.
  int64_t rewrites = 0;
  int64_t most_rewrites = INT64_MAX;
  std::string last_pass;
  std::string last_node;  ///< The path of the node that the rewrite at the limit replaced.

  bool has_stopped() const { return rewrites >= most_rewrites; }
  void count(const std::string& pass, int times = 1) {
    ++rewrites;
    fired[pass] += times;
    last_pass = pass;
  }
};

}  // namespace tensorgraft
