#include "verify/input_range.h"

#include <algorithm>
#include <unordered_set>

#include "ir/block.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// The size of the axis that this use indexes, if it is an index and the size is known.
std::optional<int64_t> indexed_size(const Use& use) {
  const Node& node = *use.node;
  const bool indexes = node.is("Gather") || node.is("GatherElements") || node.is("ScatterElements");
  if (!indexes || use.index != 1 || node.input(0) == nullptr) return std::nullopt;
  const Type& table = node.input(0)->type;
  const Attribute* attribute = node.attribute("axis");
  int64_t axis =
      attribute != nullptr && attribute->get<int64_t>() != nullptr ? *attribute->get<int64_t>() : 0;
  if (axis < 0) axis += table.rank();
  if (axis < 0 || axis >= table.rank() || !(*table.shape)[axis].is_constant()) return std::nullopt;
  return (*table.shape)[axis].value();
}

/// Whether the node's results hold the very numbers that it reads here.
bool passes_on(const Use& use) {
  const Node& node = *use.node;
  if (node.is("Concat")) return true;
  return use.index == 0 && (node.is("Cast") || has_trait(node, kMovement) || has_trait(node, kReshape));
}

void note(const Use& use, InputRange& range) {
  const Node& node = *use.node;
  if (const std::optional<int64_t> size = indexed_size(use)) {
    range.index_limit = std::min(*size, range.index_limit.value_or(*size));
  }
  if (use.index == 0 && (node.is("Log") || node.is("Sqrt") || node.is("Pow"))) range.must_be_positive = true;
  if (use.index > 0 && (node.is("Resize") || node.is("Upsample"))) range.is_scale = true;
}

}  // namespace

InputRange input_range(const Value& value) {
  InputRange range;
  std::vector<const Value*> pending;
  std::unordered_set<const Value*> seen;
  const auto follow = [&](const Value* next) {
    if (next != nullptr && seen.insert(next).second) pending.push_back(next);
  };
  follow(&value);
  while (!pending.empty()) {
    const Value* current = pending.back();
    pending.pop_back();
    for (const Use& use : current->uses()) {
      if (use.capture != nullptr) {
        follow(use.capture);
      } else if (passes_on(use)) {
        for (const Value* result : use.node->outputs()) follow(result);
      } else {
        note(use, range);
      }
    }
  }
  return range;
}

}  // namespace tensorgraft
