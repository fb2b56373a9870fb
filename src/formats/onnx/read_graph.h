#pragma once

#include <string_view>
#include <vector>

#include "formats/onnx/source.h"
#include "ir/model.h"

namespace tensorgraft::onnx {

/// Adds an OperatorSetIdProto. Of two imports of one domain, the newer is kept.
void read_opset(std::string_view message, std::vector<Opset>& opsets);

/// Each reads its message into an empty target, under the model's operator sets.
void read_main_graph(std::string_view message, const ModelInfo& info, Source& source, Block& block);
void read_function(std::string_view message, const ModelInfo& info, Source& source, Function& function);

}  // namespace tensorgraft::onnx
