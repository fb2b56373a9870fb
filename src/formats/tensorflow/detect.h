#pragma once

#include <filesystem>
#include <string_view>

namespace tensorgraft::tensorflow {

/// Whether the bytes start as a binary GraphDef does. No ONNX model starts so.
bool is_graph_def(std::string_view bytes);

/// Throws, with the remedy, if the path is a SavedModel's folder.
void refuse_saved_model(const std::filesystem::path& path);

/// Throws, with the remedy, if the bytes are a SavedModel, a checkpoint's MetaGraph or a GraphDef as text.
void refuse_other_forms(std::string_view bytes, std::string_view name);

}  // namespace tensorgraft::tensorflow
