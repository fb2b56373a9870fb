#pragma once

#include <vector>

#include "tensorgraft/tensor.h"

namespace tensorgraft {

/// The choices that ONNX's Cast leaves to its attributes.
struct ConvertOptions {
  enum class Rounding { kUp, kDown, kNearest };
  bool saturate = true;                    ///< Whether a float8 overflow gives the largest finite value.
  Rounding e8m0_rounding = Rounding::kUp;  ///< How float8_e8m0fnu picks its power of two.
};

/// Converts each element as ONNX's Cast does. The tensors have the same size.
void convert_into(const Tensor& from, Tensor& to, const ConvertOptions& options = {});

/// `from` itself if it has the type already, and otherwise a converted copy.
Tensor convert(const Tensor& from, DType dtype, const ConvertOptions& options = {});

template <class T>
std::vector<T> to_vector(const Tensor& from) {
  const Tensor converted = convert(from, dtype_of<T>());
  const std::span<const T> values = converted.data<T>();
  return {values.begin(), values.end()};
}

}  // namespace tensorgraft
