#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/fail.h"
#include "ir/node.h"
#include "ops/op.h"

namespace tensorgraft {

/// A node seen through its operator's record. Each attribute getter falls back on the record's default,
/// and throws if there is none or the attribute is of another kind.
class Call {
 public:
  Call(const Node& node, const Op& op) : node_(&node), op_(&op) {}
  /// Throws if the operator is unknown.
  explicit Call(const Node& node);

  const Node& node() const { return *node_; }
  const Op& op() const { return *op_; }
  /// The operator-set version under which the node is read.
  int version() const { return node_->op.version; }

  size_t input_count() const { return node_->inputs().size(); }
  size_t output_count() const { return node_->outputs().size(); }
  bool has_input(size_t index) const { return node_->input(index) != nullptr; }
  bool has_output(size_t index) const { return node_->output(index) != nullptr; }

  /// Whether the node itself sets the attribute.
  bool has(std::string_view name) const { return node_->attribute(name) != nullptr; }
  int64_t get_int(std::string_view name) const;
  bool get_bool(std::string_view name) const { return get_int(name) != 0; }
  float get_float(std::string_view name) const;
  const std::string& get_string(std::string_view name) const;
  const Ints& get_ints(std::string_view name) const;
  const std::vector<float>& get_floats(std::string_view name) const;
  const std::vector<std::string>& get_strings(std::string_view name) const;
  const WeightPtr& get_tensor(std::string_view name) const;
  const Type& get_type(std::string_view name) const;
  DType get_dtype(std::string_view name) const;
  Block& body(std::string_view name) const;

 private:
  template <class T>
  const T& get(std::string_view name) const;

  const Node* node_;
  const Op* op_;
};

/// Throws unless the node has the inputs, outputs, attributes and bodies that its record asks for.
void check_signature(const Call& call);

/// The axis counted from the front. Throws unless it lies in [-rank, rank).
int normalize_axis(int64_t axis, int64_t rank);

/// Inside a `catch`, throws the exception again with the node's path in front, unless it has a path.
[[noreturn]] void rethrow_at(const Node& node);

}  // namespace tensorgraft
