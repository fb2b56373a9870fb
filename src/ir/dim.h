#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/arrays/shape.h"
#include "core/function_ref.h"
#include "tensorgraft/error.h"

namespace tensorgraft {

/// Thrown on asking for something that is not known until the graph runs. Inference catches it and keeps
/// what it has learnt so far.
class Undetermined : public Error {
 public:
  Undetermined() : Error(ErrorKind::kInvalidArgument, "a type or size cannot be determined") {}
};

/// An integer that may depend on the sizes of the inputs: a polynomial over symbols, in canonical form.
/// What a polynomial cannot say (a quotient, a minimum) becomes a symbol of its own, and a result that
/// overflows or grows too long becomes an unknown.
class Dim {
 public:
  Dim(int64_t value = 0) : constant_(value) {}  // NOLINT(google-explicit-constructor)

  /// A size, and so not negative, that equals every other symbol of this name.
  static Dim symbol(const std::string& name);
  /// A size that equals only itself.
  static Dim unknown();
  /// Like `unknown`, but of either sign: for the contents of a tensor.
  static Dim unknown_integer();

  bool is_constant() const { return terms_ == nullptr; }
  /// Throws Undetermined unless constant.
  int64_t value() const {
    if (terms_) throw Undetermined();
    return constant_;
  }
  /// The name, if this is one named symbol and nothing more.
  std::optional<std::string> symbol_name() const;
  /// Whether it is zero or more whatever the inputs are.
  bool is_non_negative() const;

  /// The expression with each named or unknown symbol replaced by what `value_of` gives for it, or nothing if
  /// that gives nothing for one of them. Throws an Error on dividing by zero.
  std::optional<Dim> substituted(FunctionRef<std::optional<Dim>(const Dim& symbol)> value_of) const;

  /// "2*batch+1"; an unknown reads "?".
  std::string text() const;

  /// Equal whatever the inputs are. So `!=` only means "not known to be equal": see `differ`.
  friend bool operator==(const Dim& a, const Dim& b);
  friend Dim operator+(const Dim& a, const Dim& b);
  friend Dim operator-(const Dim& a, const Dim& b);
  friend Dim operator*(const Dim& a, const Dim& b);

 private:
  friend struct Polynomial;

  int64_t constant_;
  std::shared_ptr<const struct Polynomial> terms_;
};

using Dims = std::vector<Dim>;

/// Unequal whatever the inputs are.
bool differ(const Dim& a, const Dim& b);

/// Each throws an Error if `b` is the constant zero.
Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
/// The quotient, if `b` divides `a` whatever the inputs are.
std::optional<Dim> exact_div(const Dim& a, const Dim& b);

Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
/// The size that two sizes broadcast to; nothing if they cannot.
std::optional<Dim> broadcast(const Dim& a, const Dim& b);

Dim product(std::span<const Dim> dims);
Dims unknown_dims(size_t rank);
Dims to_dims(IntSpan values);
bool all_constant(std::span<const Dim> dims);
/// Throws Undetermined unless all are constant.
Ints to_ints(std::span<const Dim> dims);
std::string to_string(const Dims& dims);

}  // namespace tensorgraft
