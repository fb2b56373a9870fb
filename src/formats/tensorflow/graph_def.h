#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/arrays/shape.h"
#include "formats/onnx/fields.h"

namespace tensorgraft::tensorflow {

using onnx::Fields;
using onnx::Malformed;

struct WhileLoop;

/// One result of a node.
struct TensorName {
  std::string_view node;
  size_t index = 0;

  /// From "node" or "node:index".
  static TensorName parse(std::string_view text);
  /// The first result goes by its node's name alone.
  std::string text() const;

  auto operator<=>(const TensorName& other) const = default;
};

/// A node, as views of the file's bytes. A getter without a fallback throws if the attribute is missing, and
/// each throws if it is of another kind.
class NodeDef {
 public:
  explicit NodeDef(std::string_view message);
  NodeDef(std::string_view node_name, std::string_view op_name) : name(node_name), op(op_name) {}

  bool has(std::string_view key) const { return attributes_.contains(key); }
  int64_t get_int(std::string_view key, std::optional<int64_t> fallback = std::nullopt) const;
  bool get_bool(std::string_view key, bool fallback = false) const;
  float get_float(std::string_view key, float fallback) const;
  std::string_view get_string(std::string_view key, std::optional<std::string_view> fallback = {}) const;
  DType get_type(std::string_view key, std::optional<DType> fallback = std::nullopt) const;
  /// Empty if missing.
  Ints get_ints(std::string_view key) const;
  /// As `read_shape`; nothing if missing.
  std::optional<Ints> get_shape(std::string_view key) const;
  /// The TensorProto's bytes.
  std::string_view get_tensor(std::string_view key) const;

  /// The functions that its attributes name, by attribute.
  std::multimap<std::string_view, std::string_view> functions() const;

  std::string_view name;
  std::string_view op;
  std::vector<TensorName> inputs;
  /// The nodes that this one only waits for.
  std::vector<std::string_view> control_inputs;
  /// Set on a While that stands for the nodes of a frame.
  std::shared_ptr<const WhileLoop> loop;

 private:
  Fields attribute(std::string_view key, uint32_t field, std::string_view kind) const;

  std::map<std::string_view, std::string_view> attributes_;
};

/// A function of the graph's library. Its nodes read an argument by its name, and each other as
/// "node:result:index".
struct FunctionDef {
  explicit FunctionDef(std::string_view message);

  std::vector<std::string_view> arguments;
  std::vector<NodeDef> nodes;
  std::vector<TensorName> results;
  /// The nodes that have to run though no result may need them.
  std::vector<std::string_view> effects;
};

struct GraphDef {
  explicit GraphDef(std::string_view message);

  std::vector<NodeDef> nodes;
  /// The bytes of each FunctionDef, by its name.
  std::map<std::string_view, std::string_view> functions;
  /// The version of the format that the writer knew.
  int64_t producer = 0;
};

/// Reads a TensorShapeProto: -1 for an unknown size, and nothing for an unknown rank.
std::optional<Ints> read_shape(std::string_view message);

/// The type that TensorFlow numbers `code`. Throws if we have none like it.
DType element_type(int64_t code);

}  // namespace tensorgraft::tensorflow
