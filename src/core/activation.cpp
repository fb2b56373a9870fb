#include "core/activation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace tensorgraft {
namespace {

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }
double clipped(double x, double low, double high) { return std::min(std::max(x, low), high); }

}  // namespace

std::span<const Activation::Row> Activation::table() {
  static constexpr Row kRows[] = {
#define ROW(kKind, value, ...)                                                                             \
  {.kind = Kind::kKind,                                                                                    \
   .formula = [](double x, [[maybe_unused]] double alpha, [[maybe_unused]] double beta) { return value; }, \
   __VA_ARGS__},
#include "core/activation_table.inc"
#undef ROW
  };
  return kRows;
}

}  // namespace tensorgraft
