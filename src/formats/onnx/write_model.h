#pragma once

#include "formats/onnx/data_file.h"
#include "formats/onnx/message.h"
#include "ir/model.h"

namespace tensorgraft::onnx {

/// The ModelProto, with large weights placed in `data` unless that is null. No weight is read. Throws if
/// the file would mean something other than the graph does.
Message write_model(const Model& model, DataFile* data);

}  // namespace tensorgraft::onnx
