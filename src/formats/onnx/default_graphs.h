#pragma once

#include "formats/inflation.h"
#include "ir/model.h"

namespace tensorgraft::onnx {

/// Gives each call of a function the default graphs for the attributes that it leaves out. A graph cannot be
/// held outside a node, so the function itself only carries their bytes.
void pass_default_graphs(Model& model, Inflation& inflation);

}  // namespace tensorgraft::onnx
