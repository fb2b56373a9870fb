#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "ops/emitter.h"
#include "rewrite/opset.h"
#include "rewrite/pattern.h"
#include "rewrite/report.h"

namespace tensorgraft {

/// What takes the place of a node's results, in their order. It is empty if the rule does not apply.
struct Replacement {
  Replacement(std::nullptr_t) {}  // NOLINT(google-explicit-constructor)
  Replacement(Value* value);      // NOLINT(google-explicit-constructor)
  Replacement(Values values);     // NOLINT(google-explicit-constructor)

  bool empty() const { return values.empty(); }

  Values values;
  /// Results of later nodes, each with what takes its place: null if only those nodes read it.
  std::vector<std::pair<Value*, Value*>> others;
};

/// `replace` emits new nodes ahead of the match's root, and edits nothing that was there. It may return null,
/// return `match.refuse(reason)` or throw an Error; what it emitted is then taken back.
struct Rule {
  std::string pass;  ///< The name under which it is listed, skipped and reported. Rules may share one.
  Pattern pattern;
  std::function<Replacement(Match&, Emitter&)> replace;
  /// Whether it is offered nodes that cannot be inferred too, such as those of unknown operators.
  bool takes_any_node = false;
};

/// Ends the rewriting at once, where any other Error is a near miss.
class BrokenRule : public Error {
 public:
  using Error::Error;
};

using Rules = std::vector<Rule>;

/// Walks the graph once, at every depth, inferring each node and offering it to the rules in their order. The
/// nodes that a rule emits are visited next, and those that it leaves unused are erased. Returns the number
/// of rewrites; if that is zero the graph has settled, and the report holds these rules' near misses.
int apply_rules(Block& block, const Rules& rules, RewriteReport& report, const OpsetLimit& limit = {});

}  // namespace tensorgraft
