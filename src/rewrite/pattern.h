#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "ir/block.h"
#include "ops/op.h"

namespace tensorgraft {

/// An expression to be found in a graph. A pattern that appears twice in it must match one value both times.
/// The two inputs of a commutative operator match in either order.
class Pattern {
 public:
  struct Term;
  explicit Pattern(Term term);

  /// A pattern like this one whose node may have users outside the match, and then stays.
  Pattern shared() const;

  const Term& term() const { return *term_; }

 private:
  std::shared_ptr<const Term> term_;
};

namespace pattern {

Pattern any();
Pattern constant();
/// A floating-point constant of one element.
Pattern scalar();
/// A scalar that equals `value` to the precision of its type. Any other scalar is a near miss.
Pattern number(double value);

/// The first result of an operator whose leading inputs match `inputs`. It may have further inputs.
Pattern op(std::string_view type, std::vector<Pattern> inputs = {}, std::string_view domain = "");
/// The same for any operator that has the trait.
Pattern op_with(Trait trait, std::vector<Pattern> inputs = {});
Pattern any_op();

/// Three factors in any order and grouping.
Pattern product_of(const Pattern& a, const Pattern& b, const Pattern& c);

}  // namespace pattern

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
/// One or the other; the first is tried first.
Pattern operator|(const Pattern& a, const Pattern& b);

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
