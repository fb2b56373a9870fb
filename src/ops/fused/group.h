#pragma once

#include <string_view>
#include <vector>

#include "ir/block.h"

namespace tensorgraft {

/// Of the operators that only a Session makes. They are in no file, and may change.
inline constexpr std::string_view kEngineDomain = "tensorgraft.engine";

/// A Group holds nodes that a back end runs as one step. Its body has an input for each of its own, and its
/// own handles on the constants that the members read. The attribute `pass` names the rule that made it, and
/// `lead` the type of the member under which profiles show it.
inline bool is_group(const Node& node) { return node.is("Group", kEngineDomain); }

inline const Block& body_of_group(const Node& group) { return *group.bodies().at(0).block; }

inline std::vector<Node*> members_of(const Node& group) {
  std::vector<Node*> members;
  for (Node* member : body_of_group(group).nodes()) members.push_back(member);
  return members;
}

}  // namespace tensorgraft
