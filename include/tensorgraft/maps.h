#pragma once

// Maps, which only the operators of ai.onnx.ml read and make.

#include <string>
#include <vector>

#include "tensorgraft/graph.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

/// One map, or a sequence of maps that have the same keys.
struct Maps {
  Tensor keys;    ///< [keys], of int64 or strings.
  Tensor values;  ///< [keys] for one map, and [maps, keys] for a sequence.

  bool is_sequence() const { return values.rank() == 2; }
};

/// Maps travel as a Datum whose `sequence()` is the keys and the values, and whose `dtype()` is undefined.
Datum make_maps(const Maps& maps);
bool holds_maps(const Datum& datum);
/// Throws if the datum is of another kind.
Maps maps_of(const Datum& datum);

/// An input or output that its model declares as a map, or as a sequence of maps.
struct MapInfo {
  std::string name;
  DType key = DType::kUndefined;
  DType value = DType::kUndefined;
  bool is_sequence = false;
};

std::vector<MapInfo> declared_maps(const Graph& graph);

}  // namespace tensorgraft
