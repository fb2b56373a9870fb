#pragma once

#include "formats/onnx/source.h"
#include "tensorgraft/graph.h"

namespace tensorgraft::onnx {

/// Reads a ModelProto, or says what else the bytes are. `name` stands for the file in errors.
Graph read(Source source, std::string_view name);

}  // namespace tensorgraft::onnx
