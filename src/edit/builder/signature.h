#pragma once

// What ONNX allows a node at each version of its operator. The registry runs more than that, as files in the
// wild need it to, but a graph that we write has to pass other tools' checks.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ir/node.h"
#include "tensorgraft/handles.h"

namespace tensorgraft {

struct Signature {
  struct Input {
    std::string name;
    size_t group = 0;      ///< The inputs of one group have one element type.
    bool repeats = false;  ///< It stands for all later inputs too.
    bool is_list = false;  ///< A lone number is taken as a list of one.
  };
  struct Setting {
    std::string name;
    char kind = 0;  ///< i, f, s for a number or a string, capitals for lists; t a tensor, d an element type.
  };

  // A group has a bit for each DType that it allows, and these.
  static constexpr uint32_t kTensor = 1U << 30;
  static constexpr uint32_t kSequence = 1U << 31;

  /// Null past the last input.
  const Input* input(size_t index) const;
  const Setting* setting(std::string_view name) const;

  int since = 0;
  bool is_withdrawn = false;
  std::vector<Input> inputs;
  std::vector<uint32_t> groups;
  std::vector<Setting> settings;
};

constexpr bool allows(uint32_t group, DType dtype) { return (group >> static_cast<int>(dtype) & 1U) != 0; }

/// Oldest first. Empty for an operator that ONNX does not specify.
const std::vector<Signature>& signatures_of(const std::string& domain, const std::string& type);

/// The one in force; null if there are none. Throws if the operator is not in that operator set.
const Signature* find_signature(const OpId& id);

/// The attribute, as the kind that the signature asks for. Throws if it has none of that name.
Attribute checked_attribute(const OpId& id, const Signature& signature, const std::string& name,
                            AttributeValue value);

/// Throws unless the types of the node's inputs are allowed.
void check_input_types(const Node& node, const Signature& signature);

/// "opset 18", with the domain if it is not the default one.
std::string opset_text(const std::string& domain, int version);

}  // namespace tensorgraft
