#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/limits.h"
#include "formats/file_contents.h"
#include "formats/inflation.h"

namespace tensorgraft::onnx {

/// Where a tensor says that its data lies.
struct ExternalData {
  std::string location;
  std::string offset;
  std::string length;
};

/// The bytes of a model, and the data files beside it.
class Source {
 public:
  /// `path` is empty for a model that came as bytes.
  Source(FileContents model, std::filesystem::path path)
      : model_(std::move(model)), path_(std::move(path)), inflation_(model_.bytes().size()) {}

  const FileContents& model() const { return model_; }
  Inflation& inflation() { return inflation_; }
  /// Throws once the model has too many.
  void count_node() { check_node_count(++nodes_); }

  /// The bytes that `data` names; `needed` of them if it gives no length. Throws if the file is missing, too
  /// short or outside the model's folder.
  Weight::Stored external(const ExternalData& data, size_t needed);

 private:
  std::filesystem::path locate(const std::string& location) const;

  FileContents model_;
  std::filesystem::path path_;
  std::map<std::string, FileContents> data_files_;
  Inflation inflation_;
  size_t nodes_ = 0;
};

}  // namespace tensorgraft::onnx
