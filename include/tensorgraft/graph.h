#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "tensorgraft/dtype.h"

namespace tensorgraft {

struct Model;

/// A size, or the name of a dynamic dimension. The name is empty if the model gives none.
using Dimension = std::variant<int64_t, std::string>;

/// An input or output as its model declares it.
struct ValueInfo {
  std::string name;
  DType dtype = DType::kUndefined;
  std::optional<std::vector<Dimension>> shape;  ///< Empty if even the rank is unknown.
  bool is_sequence = false;
  bool is_optional = false;
  bool has_default = false;  ///< An input that need not be fed, as an initializer stands behind it.
};

struct SaveOptions {
  /// Puts the weights in a file beside the model. A model of over 2 GB gets one in any case.
  bool external_data = false;
};

/// A model: its graph, weights and metadata. Copies are handles to the same model.
class Graph {
 public:
  explicit Graph(std::shared_ptr<Model> model) : model_(std::move(model)) {}

  std::vector<ValueInfo> inputs() const;
  std::vector<ValueInfo> outputs() const;

  /// The graph for people to read, a node to a line.
  std::string text() const;

  /// Writes ONNX. The file at `path` is replaced whole or not at all, and may be the one just loaded.
  void save(const std::filesystem::path& path, const SaveOptions& options = {}) const;

  /// The serialised ModelProto, which cannot exceed 2 GB.
  std::string to_bytes() const;

  /// The representation behind the handle. It is not part of the stable interface.
  Model& model() const { return *model_; }

 private:
  std::shared_ptr<Model> model_;
};

/// Reads an ONNX file. Nothing that happens to the file afterwards reaches the graph.
Graph load(const std::filesystem::path& path);

/// Reads a serialised ModelProto, which is copied.
Graph load_bytes(std::string_view bytes);

}  // namespace tensorgraft
