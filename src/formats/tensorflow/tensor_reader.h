#pragma once

#include <string_view>

#include "formats/file_contents.h"

namespace tensorgraft::tensorflow {

/// Reads the TensorProtos of one file.
class TensorReader {
 public:
  explicit TensorReader(FileContents file) : file_(std::move(file)) {}

  /// `message` lies within the file. Raw contents are checked but not read.
  WeightPtr read(std::string_view message);

 private:
  void count_repeats(int64_t elements, size_t width);

  FileContents file_;
  double repeated_bytes_ = 0;
};

}  // namespace tensorgraft::tensorflow
