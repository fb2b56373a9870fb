#pragma once

#include <vector>

#include "quantise/scheme.h"

namespace tensorgraft::quantise {

/// For each of the layers, the error of the outputs when it alone is narrowed. `widths` has every layer of
/// the model at its narrowest. As that takes a run for each layer, only some of the samples are used.
std::vector<double> errors_alone(const Model& model, const Layers& layers, std::span<const Width> widths,
                                 Scheme& scheme, const Job& job);

}  // namespace tensorgraft::quantise
