#include "ir/dead_code.h"

#include <algorithm>

namespace tensorgraft {

bool is_dead(const Node& node) {
  return std::all_of(node.outputs().begin(), node.outputs().end(),
                     [](const Value* value) { return value == nullptr || value->uses().empty(); });
}

int remove_dead_code(Block& block) {
  int erased = 0;
  for (Node* node = block.last_node(); node != nullptr; node = node->previous()) {
    if (is_dead(*node)) {
      block.erase(node);
      ++erased;
    } else {
      for (const Body& body : node->bodies()) erased += remove_dead_code(*body.block);
    }
  }
  for (const Values& values : {block.constants(), block.captures()}) {
    for (Value* value : values) {
      if (value->uses().empty()) block.erase(value);
    }
  }
  return erased;
}

}  // namespace tensorgraft
