#pragma once

#include <cmath>
#include <optional>

#include "rewrite/driver.h"

namespace tensorgraft {

/// Lets a FusedAttention do itself what its inputs were prepared with: scaling, repeating heads, and
/// broadcasting, summing or filling a mask.
Replacement simplify_attention_inputs(Match& m, Emitter& e);

struct Scaled {
  Value* value;
  double factor = 1;
};

/// What a Mul or Div by a positive constant scales, and by how much.
std::optional<Scaled> as_scaled(const Value* value);

inline bool fits_a_float(double factor) { return std::isnormal(static_cast<float>(factor)); }

/// FusedAttention's `row_bias` and `column_bias`.
struct FactoredBias {
  Value* rows;
  Value* columns;
};

/// The sum of `a` and `b` as a bias of `shape`, if `grid` is that shape with the keys laid out as rows and
/// columns, and one of the two varies by row and the other by column.
std::optional<FactoredBias> factors_on_grid(Emitter& e, Value* a, Value* b, const Value* grid,
                                            const Dims& shape);

/// The same for a mask that is such a sum, reshaped.
std::optional<FactoredBias> factors_of_sum(Emitter& e, const Value* mask);

}  // namespace tensorgraft
