#pragma once

// A graph cut into phases, which alternate between those that each request runs alone and those that take the
// rows of all the requests at once. In a transformer, attention is of the first kind and the layers around it
// of the second, so texts of different lengths are joined with no padding.

#include <memory>
#include <vector>

#include "ir/model.h"

namespace tensorgraft::flow {

struct Phase {
  bool is_shared = false;
  std::vector<const Node*> nodes;
  std::vector<const Value*> inputs;
  std::vector<const Value*> outputs;
};

/// The phases of an inferred graph, in order. There are none unless some product can be shared.
std::vector<Phase> cut_into_phases(const Block& main);

/// The phase as a model, whose inputs and outputs are named by their positions. In a shared phase, the last
/// of a value's `row_axes` has all the rows and those before it have size 1.
std::shared_ptr<Model> model_of(const Phase& phase, const ModelInfo& info);

}  // namespace tensorgraft::flow
