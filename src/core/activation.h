#pragma once

#include <span>
#include <string_view>

namespace tensorgraft {

/// A function of one float, as data.
struct Activation {
  enum class Kind {
#define ROW(kind, ...) kind,
#include "core/activation_table.inc"
#undef ROW
  };

  /// A row of activation_table.inc, which explains the fields.
  struct Row {
    Kind kind;
    double (*formula)(double x, double alpha, double beta);
    std::string_view op{};
    std::string_view name{};
    int parameters = 0;
    std::string_view approximate{};
    float exponent = 0;
  };

  static std::span<const Row> table();
  const Row& row() const { return table()[static_cast<size_t>(kind)]; }

  /// The plain formula, which shares nothing with the tuned one.
  double operator()(double x) const { return row().formula(x, alpha, beta); }

  Kind kind = Kind::kIdentity;
  float alpha = 0;
  float beta = 0;
};

}  // namespace tensorgraft
