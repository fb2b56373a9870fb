#pragma once

#include <string_view>

#include "formats/file_contents.h"
#include "formats/inflation.h"

namespace tensorgraft::tensorflow {

/// Reads a TensorProto that lies within the file. Raw contents are checked but not read.
WeightPtr read_tensor(std::string_view message, const FileContents& file, Inflation& inflation);

}  // namespace tensorgraft::tensorflow
