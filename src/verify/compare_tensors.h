#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tensorgraft/compare.h"

namespace tensorgraft {

struct Tolerance {
  std::optional<double> rtol;
  std::optional<double> atol;
  /// Lets an element near zero be as far off as one of typical size. Values inside a model have any scale,
  /// and the `atol` that suits its outputs would flag their rounding.
  bool follows_scale = false;
};

/// Adds one Difference, or for two sequences of one length one for each element.
void add_differences(const std::string& name, const Datum& reference, const Datum& candidate,
                     const Tolerance& tolerance, std::vector<Difference>& differences);

/// The first of them that is outside the tolerance.
std::optional<Difference> mismatch(const std::string& name, const Datum& reference, const Datum& candidate,
                                   const Tolerance& tolerance);

}  // namespace tensorgraft
