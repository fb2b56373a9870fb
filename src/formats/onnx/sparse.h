#pragma once

#include "core/memory/weight.h"
#include "formats/inflation.h"

namespace tensorgraft::onnx {

/// The parts of a SparseTensorProto.
struct SparseForm {
  WeightPtr values;
  WeightPtr indices;  ///< Positions in the flattened tensor, or a row of coordinates for each value.
  bool is_initializer = false;
};

/// The dense weight, which remembers its sparse form. Only the pages that hold a value take memory.
WeightPtr densify(SparseForm form, const Shape& shape, Inflation& inflation);

/// The form that the weight was made from by `densify`, or null.
const SparseForm* sparse_form(const Weight& weight);

}  // namespace tensorgraft::onnx
