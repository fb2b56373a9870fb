#include "ir/dim.h"

#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>

#include "core/fail.h"
#include "core/memory/limits.h"

namespace tensorgraft {

struct Polynomial {
  enum class Kind : char { kNamed = 'n', kUnknown = 'u', kBroadcast = 'b', kFunction = 'f' };

  struct Atom {
    std::string key;  ///< Equal for equal atoms only.
    std::string text;
    Kind kind;
    bool non_negative;
    Dims arguments;

    bool operator<(const Atom& other) const { return key < other.key; }
    bool operator==(const Atom& other) const { return key == other.key; }
  };

  using Monomial = std::vector<Atom>;         ///< Sorted; empty for the constant term.
  using Terms = std::map<Monomial, int64_t>;  ///< Each monomial's coefficient.

  /// Bounds that keep a hostile chain of shape arithmetic cheap.
  static constexpr size_t kMostTerms = 16;
  static constexpr size_t kMostFactors = 8;
  static constexpr size_t kLongestKey = 400;

  Terms terms;

  static Terms of(const Dim& dim) {
    if (dim.terms_) return dim.terms_->terms;
    return dim.constant_ == 0 ? Terms{} : Terms{{{}, dim.constant_}};
  }

  static Dim make(Terms terms) {
    std::erase_if(terms, [](const auto& term) { return term.second == 0; });
    if (terms.empty()) return 0;
    if (terms.size() == 1 && terms.begin()->first.empty()) return terms.begin()->second;
    if (terms.size() > kMostTerms) return Dim::unknown_integer();
    Dim dim;
    dim.terms_ = std::make_shared<const Polynomial>(Polynomial{std::move(terms)});
    return dim;
  }

  static Dim make(Atom atom) { return make(Terms{{{std::move(atom)}, 1}}); }

  static Dim fresh(bool non_negative) {
    static std::atomic<int64_t> count{0};
    return make(Atom{"u" + std::to_string(count++), "?", Kind::kUnknown, non_negative, {}});
  }

  static const Atom* lone_atom(const Dim& dim) {
    if (!dim.terms_ || dim.terms_->terms.size() != 1) return nullptr;
    const auto& [monomial, coefficient] = *dim.terms_->terms.begin();
    return coefficient == 1 && monomial.size() == 1 ? monomial.data() : nullptr;
  }

  static std::string key(const Dim& dim) {
    std::string key;
    for (const auto& [monomial, coefficient] : of(dim)) {
      key += "+" + std::to_string(coefficient);
      for (const Atom& atom : monomial) key += fmt::format("*{}:{}", atom.key.size(), atom.key);
    }
    return key;
  }

  static Dim function(Kind kind, std::string_view name, const Dim& a, const Dim& b, bool non_negative) {
    std::string id = fmt::format("{}{}({},{})", static_cast<char>(kind), name, key(a), key(b));
    if (id.size() > kLongestKey) return fresh(non_negative);
    return make(
        Atom{std::move(id), fmt::format("{}({},{})", name, a.text(), b.text()), kind, non_negative, {a, b}});
  }

  static Dim symmetric(Kind kind, std::string_view name, const Dim& a, const Dim& b, bool non_negative) {
    return key(a) < key(b) ? function(kind, name, a, b, non_negative)
                           : function(kind, name, b, a, non_negative);
  }

  /// Whether `part` is min(whole, c) for a positive number c, as a slice of a table of positions is.
  static bool is_capped(const Dim& part, const Dim& whole) {
    const Atom* atom = lone_atom(part);
    if (atom == nullptr || !atom->key.starts_with("fmin(")) return false;
    const Dim& cap = atom->arguments[atom->arguments[0] == whole ? 1 : 0];
    return cap.is_constant() && cap.value() > 0 &&
           (atom->arguments[0] == whole || atom->arguments[1] == whole);
  }

  static std::optional<Dim> substituted(const Atom& atom,
                                        FunctionRef<std::optional<Dim>(const Dim&)> value_of) {
    if (atom.arguments.empty()) return value_of(make(atom));
    const std::optional<Dim> a = atom.arguments[0].substituted(value_of);
    const std::optional<Dim> b = atom.arguments[1].substituted(value_of);
    if (!a || !b) return std::nullopt;
    if (atom.kind == Kind::kBroadcast) return broadcast(*a, *b);
    return atom.key.starts_with("fmin(")   ? min(*a, *b)
           : atom.key.starts_with("fmax(") ? max(*a, *b)
                                           : floor_div(*a, *b);
  }

  /// Whether broadcasting `whole` with `part` gives `whole` if it succeeds.
  static bool absorbs(const Dim& whole, const Dim& part) {
    if (is_capped(part, whole)) return true;
    const Atom* atom = lone_atom(whole);
    return atom != nullptr && atom->kind == Kind::kBroadcast &&
           std::any_of(atom->arguments.begin(), atom->arguments.end(),
                       [&](const Dim& argument) { return argument == part || absorbs(argument, part); });
  }
};

Dim Dim::symbol(const std::string& name) {
  return Polynomial::make(Polynomial::Atom{"n" + name, name, Polynomial::Kind::kNamed, true, {}});
}

Dim Dim::unknown() { return Polynomial::fresh(true); }
Dim Dim::unknown_integer() { return Polynomial::fresh(false); }

std::optional<std::string> Dim::symbol_name() const {
  const Polynomial::Atom* atom = Polynomial::lone_atom(*this);
  if (atom == nullptr || atom->kind != Polynomial::Kind::kNamed) return std::nullopt;
  return atom->text;
}

bool Dim::is_non_negative() const {
  if (!terms_) return constant_ >= 0;
  for (const auto& [monomial, coefficient] : terms_->terms) {
    if (coefficient < 0) return false;
    for (const Polynomial::Atom& atom : monomial) {
      if (!atom.non_negative) return false;
    }
  }
  return true;
}

std::optional<Dim> Dim::substituted(FunctionRef<std::optional<Dim>(const Dim&)> value_of) const {
  if (!terms_) return *this;
  Dim sum = 0;
  for (const auto& [monomial, coefficient] : terms_->terms) {
    Dim term = coefficient;
    for (const Polynomial::Atom& atom : monomial) {
      const std::optional<Dim> factor = Polynomial::substituted(atom, value_of);
      if (!factor) return std::nullopt;
      term = term * *factor;
    }
    sum = sum + term;
  }
  return sum;
}

std::string Dim::text() const {
  if (!terms_) return std::to_string(constant_);
  std::string text;
  int64_t constant = 0;
  for (const auto& [monomial, coefficient] : terms_->terms) {
    if (monomial.empty()) {
      constant = coefficient;
      continue;
    }
    if (coefficient > 0 && !text.empty()) text += "+";
    if (coefficient != 1) text += coefficient == -1 ? "-" : std::to_string(coefficient) + "*";
    for (size_t i = 0; i < monomial.size(); ++i) text += (i == 0 ? "" : "*") + monomial[i].text;
  }
  return constant == 0 ? text : fmt::format("{}{:+}", text, constant);
}

bool operator==(const Dim& a, const Dim& b) {
  if (!a.terms_ || !b.terms_) return a.terms_ == b.terms_ && a.constant_ == b.constant_;
  return a.terms_ == b.terms_ || a.terms_->terms == b.terms_->terms;
}

Dim operator+(const Dim& a, const Dim& b) {
  if (int64_t sum = 0; !a.terms_ && !b.terms_) {
    return __builtin_add_overflow(a.constant_, b.constant_, &sum) ? Dim::unknown_integer() : Dim(sum);
  }
  Polynomial::Terms terms = Polynomial::of(a);
  for (const auto& [monomial, coefficient] : Polynomial::of(b)) {
    int64_t& sum = terms[monomial];
    if (__builtin_add_overflow(sum, coefficient, &sum)) return Dim::unknown_integer();
  }
  return Polynomial::make(std::move(terms));
}

Dim operator-(const Dim& a, const Dim& b) { return a + b * -1; }

Dim operator*(const Dim& a, const Dim& b) {
  int64_t term = 0;
  if (!a.terms_ && !b.terms_) {
    return __builtin_mul_overflow(a.constant_, b.constant_, &term) ? Dim::unknown_integer() : Dim(term);
  }
  Polynomial::Terms terms;
  const Polynomial::Terms right_terms = Polynomial::of(b);
  for (const auto& [left, left_coefficient] : Polynomial::of(a)) {
    for (const auto& [right, right_coefficient] : right_terms) {
      Polynomial::Monomial monomial;
      std::merge(left.begin(), left.end(), right.begin(), right.end(), std::back_inserter(monomial));
      int64_t& sum = terms[monomial];
      if (monomial.size() > Polynomial::kMostFactors ||
          __builtin_mul_overflow(left_coefficient, right_coefficient, &term) ||
          __builtin_add_overflow(sum, term, &sum)) {
        return Dim::unknown_integer();
      }
    }
  }
  return Polynomial::make(std::move(terms));
}

bool differ(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return a.value() != b.value();
  return (a - b - 1).is_non_negative() || (b - a - 1).is_non_negative();
}

std::optional<Dim> exact_div(const Dim& a, const Dim& b) {
  if (b == 0) return std::nullopt;
  if (b == -1) return a * -1;
  if (a.is_constant() && b.is_constant()) {
    return a.value() % b.value() == 0 ? std::optional<Dim>(a.value() / b.value()) : std::nullopt;
  }
  // Long division by the divisor's largest term. A wrong turn only means that no quotient is found.
  const auto leading = [](const Dim& dim) {
    const Polynomial::Terms terms = Polynomial::of(dim);
    return *std::max_element(terms.begin(), terms.end(), [](const auto& x, const auto& y) {
      return x.first.size() != y.first.size() ? x.first.size() < y.first.size() : x.first < y.first;
    });
  };
  const auto [divisor, divisor_coefficient] = leading(b);
  Dim quotient = 0;
  Dim rest = a;
  for (size_t round = 0; round <= Polynomial::kMostTerms; ++round) {
    if (rest == 0) return quotient;
    const auto [monomial, coefficient] = leading(rest);
    if (coefficient == INT64_MIN || coefficient % divisor_coefficient != 0 ||
        !std::includes(monomial.begin(), monomial.end(), divisor.begin(), divisor.end())) {
      break;
    }
    Polynomial::Monomial factors;
    std::set_difference(monomial.begin(), monomial.end(), divisor.begin(), divisor.end(),
                        std::back_inserter(factors));
    const Dim term = Polynomial::make(Polynomial::Terms{{factors, coefficient / divisor_coefficient}});
    quotient = quotient + term;
    rest = rest - term * b;
  }
  return std::nullopt;
}

Dim floor_div(const Dim& a, const Dim& b) {
  if (b == 0) fail("cannot divide {} by zero", a.text());
  if (const std::optional<Dim> quotient = exact_div(a, b)) return *quotient;
  if (a.is_constant() && b.is_constant())
    return a.value() / b.value() - ((a.value() < 0) != (b.value() < 0) ? 1 : 0);
  if (b.is_constant() && b.value() > 0) {
    // The constant term is brought into [0, b), so that (h-1)/2+1 and (h+1)/2 come out equal.
    const Dim whole = floor_div(Polynomial::of(a)[{}], b);
    const Dim rest = a - whole * b;
    if (const std::optional<Dim> quotient = exact_div(rest - Polynomial::of(rest)[{}], b))
      return whole + *quotient;
    return whole + Polynomial::function(Polynomial::Kind::kFunction, "div", rest, b, rest.is_non_negative());
  }
  return Polynomial::function(Polynomial::Kind::kFunction, "div", a, b,
                              a.is_non_negative() && b.is_non_negative());
}

Dim ceil_div(const Dim& a, const Dim& b) {
  if (!a.is_constant() && b.is_constant() && b.value() > 0) return floor_div(a + b - 1, b);
  if (b == 0) fail("cannot divide {} by zero", a.text());
  return floor_div(a * -1, b) * -1;
}

Dim min(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::min(a.value(), b.value());
  if ((b - a).is_non_negative()) return a;
  if ((a - b).is_non_negative()) return b;
  return Polynomial::symmetric(Polynomial::Kind::kFunction, "min", a, b,
                               a.is_non_negative() && b.is_non_negative());
}

Dim max(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return std::max(a.value(), b.value());
  if ((b - a).is_non_negative()) return b;
  if ((a - b).is_non_negative()) return a;
  return Polynomial::symmetric(Polynomial::Kind::kFunction, "max", a, b,
                               a.is_non_negative() || b.is_non_negative());
}

std::optional<Dim> broadcast(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  if (a.is_constant() && b.is_constant()) return std::nullopt;
  if (a.is_constant() || Polynomial::absorbs(a, b)) return a;
  if (b.is_constant() || Polynomial::absorbs(b, a)) return b;
  return Polynomial::symmetric(Polynomial::Kind::kBroadcast, "broadcast", a, b, true);
}

Dim product(std::span<const Dim> dims) {
  Dim result = 1;
  for (const Dim& dim : dims) result = result * dim;
  return result;
}

Dims unknown_dims(size_t rank) {
  Dims dims(rank);
  std::generate(dims.begin(), dims.end(), Dim::unknown);
  return dims;
}

Dims to_dims(IntSpan values) { return {values.begin(), values.end()}; }

bool all_constant(std::span<const Dim> dims) {
  return std::all_of(dims.begin(), dims.end(), [](const Dim& dim) { return dim.is_constant(); });
}

Ints to_ints(std::span<const Dim> dims) {
  Ints values(dims.size());
  std::transform(dims.begin(), dims.end(), values.begin(), [](const Dim& dim) { return dim.value(); });
  return values;
}

std::string to_string(const Dims& dims) {
  std::string text = "[";
  const size_t shown = std::min(dims.size(), 2 * kMostAxes);
  for (size_t i = 0; i < shown; ++i) text += (i == 0 ? "" : ",") + dims[i].text();
  return text + (shown < dims.size() ? ",...]" : "]");
}

}  // namespace tensorgraft
