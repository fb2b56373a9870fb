#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ir/clone.h"
#include "quantise/weight_rows.h"
#include "tensorgraft/graph.h"

namespace tensorgraft::quantise {

/// A node with a constant weight: what is narrowed, measured or kept as one.
struct Layer {
  enum Kind {
    kProduct,  ///< MatMul or Gemm, by a matrix.
    kConv,
    kTable,  ///< A Gather of rows.
    kOther,  ///< It has no form in integers, but its weights can be stored narrow. `rows` has the largest.
  };

  Kind kind = kOther;
  Node* node = nullptr;
  Node* bias_add = nullptr;  ///< The Add of a constant that follows a MatMul, if there is one.
  WeightRows rows;
  DType dtype = DType::kFloat32;  ///< Of its result.
  bool shares_weight = false;     ///< With another layer.
  size_t number = 0;              ///< Its position among the model's layers.

  /// What it multiplies; for a table, the indices.
  Value* input() const { return node->input(kind == kTable ? 1 : 0); }
  Value* bias() const;
  Value* result() const { return (bias_add != nullptr ? bias_add : node)->output(); }

  /// The same layer in a copy of its nodes.
  Layer in_copy(const ValueMap& map) const;
};

using Layers = std::vector<Layer>;

/// At every depth, in their order. Types must be inferred.
Layers find_layers(const Block& main);

/// The constant that a value is, or is a transposed or widened copy of; otherwise null.
Value* constant_behind(Value& value, bool& is_transposed);

/// The bytes that the model's constants take in a file.
uint64_t stored_bytes(const Model& model);

/// A copy of a model that shares its weights, and where each value went.
struct ModelCopy {
  explicit ModelCopy(const Model& source);

  Graph graph{std::make_shared<Model>()};
  ValueMap map;
};

}  // namespace tensorgraft::quantise
