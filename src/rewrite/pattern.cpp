#include "rewrite/pattern.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "core/arrays/convert.h"
#include "core/fail.h"
#include "ops/registry.h"
#include "rewrite/operands.h"

namespace tensorgraft {

struct Pattern::Term {
  enum class Kind { kAny, kConstant, kScalar, kNode, kEither };

  Kind kind = Kind::kAny;
  std::vector<Pattern> parts;
  std::string type;  ///< Empty for any operator.
  std::string domain;
  std::optional<Trait> trait;
  std::optional<double> number;
  bool shared = false;
};

using Kind = Pattern::Term::Kind;

Pattern::Pattern(Term term) : term_(std::make_shared<const Term>(std::move(term))) {}

Pattern Pattern::shared() const {
  Term copy = *term_;
  copy.shared = true;
  return Pattern(std::move(copy));
}

namespace pattern {

Pattern any() { return Pattern({.kind = Kind::kAny}); }
Pattern constant() { return Pattern({.kind = Kind::kConstant}); }
Pattern scalar() { return Pattern({.kind = Kind::kScalar}); }
Pattern number(double value) { return Pattern({.kind = Kind::kScalar, .number = value}); }

Pattern op(std::string_view type, std::vector<Pattern> inputs, std::string_view domain) {
  return Pattern({Kind::kNode, std::move(inputs), std::string(type), std::string(domain)});
}

Pattern op_with(Trait trait, std::vector<Pattern> inputs) {
  return Pattern({.kind = Kind::kNode, .parts = std::move(inputs), .trait = trait});
}

Pattern any_op() { return op(""); }

Pattern product_of(const Pattern& a, const Pattern& b, const Pattern& c) {
  return (a * b) * c | (a * c) * b | (b * c) * a;
}

}  // namespace pattern

Pattern operator+(const Pattern& a, const Pattern& b) { return pattern::op("Add", {a, b}); }
Pattern operator-(const Pattern& a, const Pattern& b) { return pattern::op("Sub", {a, b}); }
Pattern operator*(const Pattern& a, const Pattern& b) { return pattern::op("Mul", {a, b}); }
Pattern operator/(const Pattern& a, const Pattern& b) { return pattern::op("Div", {a, b}); }
Pattern operator|(const Pattern& a, const Pattern& b) { return Pattern({Kind::kEither, {a, b}}); }

namespace {

bool is_number(const Value& value, double wanted) {
  const DType dtype = value.type.dtype;
  const double rounded = to_vector<double>(convert(Tensor::of<double>({}, {wanted}), dtype))[0];
  // Models often spell a constant such as the root of 2 to six digits.
  const double tolerance = dtype == DType::kFloat64 ? 1e-14 : 3e-6;
  const double found = *scalar_of(&value);
  const bool is_exact = wanted * 2 == std::round(wanted * 2);
  return found == rounded || (!is_exact && std::abs(found - wanted) <= tolerance * std::abs(wanted));
}

}  // namespace

bool Match::find(const Pattern& pattern, Node& root, FunctionRef<bool(Match&)> accept) {
  const auto result = std::find_if(root.outputs().begin(), root.outputs().end(),
                                   [](const Value* value) { return value != nullptr; });
  if (result == root.outputs().end()) return false;
  Match match(root);
  return match.match(pattern.term(), *result, [&] {
    match.refusal_.clear();
    return accept(match);
  });
}

std::nullptr_t Match::refuse(std::string reason) {
  refusal_ = std::move(reason);
  return nullptr;
}

Value* Match::bound(const Pattern::Term& term) const {
  for (const Binding& binding : bindings_) {
    if (binding.term == &term) return binding.value;
  }
  return nullptr;
}

bool Match::contains(const Node* node) const {
  return std::any_of(bindings_.begin(), bindings_.end(), [&](const Binding& binding) {
    return binding.term->kind == Kind::kNode && binding.value->producer() == node;
  });
}

std::string Match::obstacle() const {
  for (const auto& [term, value] : bindings_) {
    if (term->number && !is_number(*value, *term->number)) {
      return fmt::format("a constant is {:.7g} where {:.7g} is needed", *scalar_of(value), *term->number);
    }
    if (term->kind == Kind::kScalar && value->type.rank() > 0 && (!result() || !result()->type.shape)) {
      return fmt::format("the constant {} may raise the rank, which is unknown", value->type.text());
    }
    if (term->kind != Kind::kNode || term->shared || value->producer() == root_) continue;
    for (const Value* output : value->producer()->outputs()) {
      if (output == nullptr) continue;
      for (const Use& use : output->uses()) {
        if (!contains(use.node)) return describe_other_use(*output, use);
      }
    }
  }
  return {};
}

bool Match::match(const Pattern::Term& term, Value* value, Rest rest) {
  if (value == nullptr) return false;
  if (term.kind == Kind::kNode) {
    const Node* node = value->producer();
    if (node == nullptr || (value->index() != 0 && node != root_)) return false;
    if (!term.type.empty() && !node->is(term.type, term.domain)) return false;
    if (term.trait && !has_trait(*node, *term.trait)) return false;
  }
  if (const Value* earlier = bound(term)) return earlier == value && rest();
  bindings_.push_back({&term, value});
  if (match_unbound(term, value, rest)) return true;
  bindings_.pop_back();
  return false;
}

bool Match::match_unbound(const Pattern::Term& term, Value* value, Rest rest) {
  switch (term.kind) {
    case Kind::kAny:
      return rest();
    case Kind::kConstant:
      return value->constant() && rest();
    case Kind::kScalar:
      return scalar_of(value) && rest();
    case Kind::kEither:
      return match(term.parts[0].term(), value, rest) || match(term.parts[1].term(), value, rest);
    case Kind::kNode:
      break;
  }
  const Node& node = *value->producer();
  const bool commutes = term.parts.size() == 2 && has_trait(node, kCommutative);
  if (commutes && node.inputs().size() != 2) return false;
  return match_inputs(term, node, 0, false, rest) || (commutes && match_inputs(term, node, 0, true, rest));
}

bool Match::match_inputs(const Pattern::Term& term, const Node& node, size_t next, bool swapped, Rest rest) {
  if (next == term.parts.size()) return rest();
  return match(term.parts[next].term(), node.input(swapped ? 1 - next : next),
               [&] { return match_inputs(term, node, next + 1, swapped, rest); });
}

}  // namespace tensorgraft
