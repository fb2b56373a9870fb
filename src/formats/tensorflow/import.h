#pragma once

#include "formats/file_contents.h"
#include "tensorgraft/load_options.h"

namespace tensorgraft::tensorflow {

/// Translates a frozen binary GraphDef into ONNX's operators. `name` stands for the file in errors.
Graph import_graph(const FileContents& file, std::string_view name, const LoadOptions& options);

}  // namespace tensorgraft::tensorflow
