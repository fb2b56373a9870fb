#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "ir/node.h"
#include "ops/op.h"

namespace tensorgraft {

/// Every operator that we know. A file `NAME.cpp` of this layer adds its own in `void add_NAME(Registry&)`.
class Registry {
 public:
  static const Registry& get();

  void add(const Op& op);

  /// The record in force at the node's version, or null.
  const Op* find(const OpId& id) const;
  /// Every record, by type.
  std::vector<const Op*> all() const;

 private:
  std::map<std::string, std::vector<std::unique_ptr<Op>>> by_type_;
};

inline const Op* find_op(const Node& node) { return Registry::get().find(node.op); }

/// False for an operator that we do not know.
bool has_trait(const Node& node, Trait trait);

/// Whether the node, with all in its bodies, is known and gives the same results whenever it is run.
bool is_pure(const Node& node);

}  // namespace tensorgraft
