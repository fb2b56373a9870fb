#pragma once

#include <string_view>

#include "ir/model.h"
#include "rewrite/stages.h"

namespace tensorgraft {

/// What `OptimizeOptions::target` names: a set of operators that some runtime wants.
struct Target {
  std::string_view name;
  /// The passes for this model. It may first raise the model's opset, and then has to restate the nodes whose
  /// meaning that changes. It is also called with an empty model, to list the passes. After the stages, nodes
  /// that are too new are lowered, and each `tensorgraft` operator that remains gets its function.
  Stages (*plan)(Model& model, const OptimizeOptions& options);
};

/// Throws if there is none of that name.
const Target& find_target(std::string_view name);

/// The version of ONNX's own operators that the model imports, or the newest if it imports none.
int default_opset(const Model& model);

}  // namespace tensorgraft
