#pragma once

// Tensors also stand in fields that the IR only carries, as wire bytes in `extras`: the training information,
// lists of tensors or graphs, and a function's default graphs. In memory these hold their data themselves, so
// that they depend on no file.

#include <set>
#include <string>
#include <string_view>

#include "formats/onnx/data_file.h"
#include "formats/onnx/message.h"
#include "formats/onnx/source.h"

namespace tensorgraft::onnx {

/// The messages in which a tensor can stand, at some depth.
enum class Holder { kModel, kTraining, kFunction, kGraph, kNode, kAttribute, kSparseTensor, kTensor };

/// These fields of a `holder`, with external data read into its tensors.
std::string embed_data(Holder holder, std::string_view fields, Source& source);

/// Adds fields of a `holder` to `message`. Their large tensors go in `data`, if that is not null.
void add_carried(Holder holder, std::string_view fields, DataFile* data, Message& message);

/// The data files that a ModelProto names, as far as its bytes can be read.
std::set<std::string> data_locations(std::string_view model);

}  // namespace tensorgraft::onnx
