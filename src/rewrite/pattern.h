#pragma once

#include <string>
#include <vector>

#include "core/function_ref.h"
#include "ir/block.h"
#include "ops/op.h"
#include "tensorgraft/pattern.h"

namespace tensorgraft {

namespace pattern {

/// As `op`, for any operator that has the trait.
Pattern op_with(Trait trait, std::vector<Pattern> inputs = {});
Pattern any_op();

/// Three factors in any order and grouping.
Pattern product_of(const Pattern& a, const Pattern& b, const Pattern& c);

}  // namespace pattern

/// One way in which a pattern fits the graph, ending at a node.
class Match {
 public:
  /// Calls `accept` for each way in which `pattern` fits with `root` as its last node, until that returns
  /// true.
  static bool find(const Pattern& pattern, Node& root, FunctionRef<bool(Match&)> accept);

  Node& root() const { return *root_; }
  Value* result() const { return root_->output(); }
  /// Null for a pattern of an alternative that was not taken.
  Value* operator[](const Pattern& pattern) const { return bound(pattern.term()); }
  Node& node(const Pattern& pattern) const { return *(*this)[pattern]->producer(); }

  /// For a rule to return when it nearly applies. `reason` goes into the report.
  std::nullptr_t refuse(std::string reason);
  const std::string& refusal() const { return refusal_; }

  /// Why the match must not be replaced: a wrong number, or a value that is needed outside it. Empty if none.
  std::string obstacle() const;

 private:
  using Rest = FunctionRef<bool()>;
  struct Binding {
    const Pattern::Term* term;
    Value* value;
  };

  explicit Match(Node& root) : root_(&root) {}
  Value* bound(const Pattern::Term& term) const;
  bool contains(const Node* node) const;
  bool match(const Pattern::Term& term, Value* value, Rest rest);
  bool match_unbound(const Pattern::Term& term, Value* value, Rest rest);
  bool match_inputs(const Pattern::Term& term, const Node& node, size_t next, bool swapped, Rest rest);

  Node* root_;
  std::vector<Binding> bindings_;
  std::string refusal_;
};

}  // namespace tensorgraft
