#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "core/memory/limits.h"
#include "formats/inflation.h"
#include "formats/open_files.h"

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
  /// For a model that came as bytes.
  explicit Source(FileContents model) : model_(std::move(model)), inflation_(model_.bytes().size()) {}
  Source(OpenFiles& files, const std::filesystem::path& path) : Source(files.open(path)) {
    files_ = &files;
    path_ = path;
  }

  const FileContents& model() const { return model_; }
  Inflation& inflation() { return inflation_; }
  /// Throws once the model has too many.
  void count_node() { check_node_count(++nodes_); }

  /// The bytes that `data` names; `needed` of them if it gives no length. Throws if the file is missing, too
  /// short or outside the model's folder.
  Weight::Stored external(const ExternalData& data, size_t needed);

 private:
  const FileContents& data_file(const std::string& location);

  FileContents model_;
  OpenFiles* files_ = nullptr;
  std::filesystem::path path_;
  std::map<std::string, FileContents> data_files_;
  Inflation inflation_;
  size_t nodes_ = 0;
};

}  // namespace tensorgraft::onnx
