#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tensorgraft/handles.h"
#include "tensorgraft/pattern.h"

namespace tensorgraft {

class Builder;
class Match;

/// One way in which a pattern fits the graph.
class MatchRef {
 public:
  MatchRef(Graph graph, Pattern pattern, const Match& match);

  /// The last node, whose results are to be replaced.
  NodeRef root() const;
  /// False for a part of an alternative that was not taken.
  bool has(const Pattern& part) const;
  /// The value that a part of the pattern matched. Throws unless `has(part)`.
  ValueRef operator[](const Pattern& part) const;

  /// For a rule to return when it nearly applies. `reason` goes into the report.
  std::nullptr_t refuse(std::string reason) const;

  /// The representation behind the handle. It is not part of the stable interface.
  Match& get() const { return *match_; }

 private:
  Graph graph_;
  Pattern pattern_;
  std::shared_ptr<Match> match_;
};

/// A pass of the user's own, for `OptimizeOptions::rules`.
struct RewriteRule {
  /// The values for the root's results, in their order, or `nullptr` where the rule does not apply.
  struct Result {
    // NOLINTBEGIN(google-explicit-constructor)
    Result(std::nullptr_t) {}
    Result(const ValueRef& value) : values{value} {}
    Result(std::vector<ValueRef> values) : values(std::move(values)) {}
    // NOLINTEND(google-explicit-constructor)

    std::vector<ValueRef> values;
  };

  /// Under which it is reported and can be skipped. Rules may share one.
  std::string name;
  Pattern pattern;
  /// Builds the replacement from values that come before the root, and edits nothing. What it built is taken
  /// back if it declines or throws. An Error becomes a near miss, and any other exception ends `optimize`.
  std::function<Result(const MatchRef&, const Builder&)> replace;
};

}  // namespace tensorgraft
