#include "ops/registry.h"

#include "core/fail.h"
#include "ir/block.h"
#include "ops/named_op.h"

namespace tensorgraft {

#define TENSORGRAFT_FAMILY(name) void add_##name(Registry&);
#include "operator_families.inc"
#undef TENSORGRAFT_FAMILY

const Registry& Registry::get() {
  // Never destroyed: a run on another thread may outlive `main`.
  static const Registry* const registry = [] {
    auto* filled = new Registry;
#define TENSORGRAFT_FAMILY(name) add_##name(*filled);
#include "operator_families.inc"
#undef TENSORGRAFT_FAMILY
    return filled;
  }();
  return *registry;
}

void Registry::add(const Op& op) {
  auto& records = by_type_[op.type];
  for (const auto& record : records) {
    if (record->domain == op.domain && record->first_version == op.first_version) {
      fail("operator {} is already defined from version {}", op.type, op.first_version);
    }
  }
  records.push_back(std::make_unique<Op>(op));
}

const Op* Registry::find(const OpId& id) const {
  const auto records = by_type_.find(id.type);
  if (records == by_type_.end()) return find_named_op(id.type, id.domain, id.version);
  const Op* best = nullptr;
  for (const auto& record : records->second) {
    if (record->domain != id.domain || record->first_version > id.version) continue;
    if (best == nullptr || record->first_version > best->first_version) best = record.get();
  }
  return best != nullptr ? best : find_named_op(id.type, id.domain, id.version);
}

std::vector<const Op*> Registry::all() const {
  std::vector<const Op*> all = built_in_named_ops();
  for (const auto& [type, records] : by_type_) {
    for (const auto& record : records) all.push_back(record.get());
  }
  return all;
}

bool has_trait(const Node& node, Trait trait) {
  const Op* op = find_op(node);
  return op != nullptr && op->has(trait);
}

bool is_pure(const Node& node) {
  const Op* op = find_op(node);
  if (op == nullptr || op->has(kRandom)) return false;
  for (const Body& body : node.bodies()) {
    for (const Node* inner : body.block->nodes()) {
      if (!is_pure(*inner)) return false;
    }
  }
  return true;
}

}  // namespace tensorgraft
