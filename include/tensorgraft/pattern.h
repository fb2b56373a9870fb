#pragma once

#include <memory>
#include <string_view>
#include <vector>

namespace tensorgraft {

/// An expression to be found in a graph. A pattern that appears twice in it must match one value both times.
/// The two inputs of a commutative operator match in either order.
class Pattern {
 public:
  /// The representation. It is not part of the stable interface.
  struct Term;
  explicit Pattern(Term term);
  const Term& term() const { return *term_; }

  /// A pattern like this one whose node may have users outside the match, and then stays.
  Pattern shared() const;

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

/// The first result of an operator whose leading inputs match `inputs`. It may have further inputs, and any
/// attributes.
Pattern op(std::string_view type, std::vector<Pattern> inputs = {}, std::string_view domain = "");

}  // namespace pattern

Pattern operator+(const Pattern& a, const Pattern& b);
Pattern operator-(const Pattern& a, const Pattern& b);
Pattern operator*(const Pattern& a, const Pattern& b);
Pattern operator/(const Pattern& a, const Pattern& b);
/// One or the other; the first is tried first.
Pattern operator|(const Pattern& a, const Pattern& b);

}  // namespace tensorgraft
