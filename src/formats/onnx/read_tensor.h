#pragma once

#include <string>
#include <string_view>

#include "formats/onnx/source.h"

namespace tensorgraft::onnx {

struct NamedWeight {
  std::string_view name;
  WeightPtr weight;
  std::string extras;
};

/// Reads a TensorProto that lies within the source's model. Raw and external data are checked but not read.
NamedWeight read_tensor(std::string_view message, Source& source);

/// Reads a SparseTensorProto. The name and extras are those of its values.
NamedWeight read_sparse_tensor(std::string_view message, Source& source, bool is_initializer);

/// The bytes that `count` elements take as raw data.
size_t raw_size(DType dtype, int64_t count);

}  // namespace tensorgraft::onnx
