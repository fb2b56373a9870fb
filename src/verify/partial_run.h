#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/clone.h"
#include "verify/compare_sides.h"

namespace tensorgraft {

/// Runs a graph a part at a time on any engine. Each part starts from the values that earlier ones left, so
/// looking at every value costs one run and no more memory than one part takes.
class PartialRun {
 public:
  using ValueSet = std::unordered_set<const Value*>;

  /// `graph` is inferred. A part may start only at values in `joints`; others are computed again if needed.
  PartialRun(const Side& side, Graph graph, const Feeds& feeds, ValueSet joints);

  /// The data of these values of the main graph. What `later` and the graph's outputs need is kept.
  std::vector<Datum> advance(const Values& wanted, const Values& later);

  /// A graph without outputs, which has the nodes that `wanted` still depends on.
  struct Part {
    Graph graph;
    Feeds feeds;
    ValueMap copies;
  };
  /// It starts where the last `advance` did, so it can look again at a node of that one.
  Part last_part(const Values& wanted) const { return cut(wanted, held_before_); }

 private:
  using SlotValue = std::unordered_map<const Value*, Datum>;

  Part cut(const Values& wanted, const SlotValue& held) const;

  const Side& side_;
  Graph graph_;
  const Feeds& feeds_;
  ValueSet joints_;
  SlotValue held_;
  SlotValue held_before_;
};

}  // namespace tensorgraft
