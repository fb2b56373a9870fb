#pragma once

#include "formats/open_files.h"
#include "tensorgraft/load_options.h"

namespace tensorgraft {

/// Reads an ONNX model or a TensorFlow graph. Its weights lie in the files themselves until those are
/// detached.
Graph read_model_file(OpenFiles& files, const std::filesystem::path& path, const LoadOptions& options);

/// Throws if an option for TensorFlow is set. The model `name` is of this `kind`: "an ONNX model".
void refuse_import_options(const std::string& name, std::string_view kind, const LoadOptions& options);

}  // namespace tensorgraft
