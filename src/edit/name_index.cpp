#include "edit/name_index.h"

#include <algorithm>
#include <unordered_set>

#include "core/fail.h"

namespace tensorgraft {
namespace {

/// The parts listed under the key that still belong there, each once. The others leave the table.
template <class Table, class Fits>
typename Table::mapped_type current(Table& table, const typename Table::key_type& key, Fits fits) {
  const auto found = table.find(key);
  if (found == table.end()) return {};
  auto& parts = found->second;
  std::unordered_set<const void*> seen;
  const bool may_repeat = parts.size() > 1;
  std::erase_if(parts, [&](auto* part) {
    return part->erased() || !fits(*part) || (may_repeat && !seen.insert(part).second);
  });
  return parts;
}

template <class Part>
void list(std::vector<Part*>& parts, Part* part) {
  if (parts.empty() || parts.back() != part) parts.push_back(part);
}

template <class Table, class Part>
void list_under(Table& table, const std::string& name, Part* part) {
  list(table[{&part->block(), name}], part);
  if (part->block().owner() != nullptr) list(table[{nullptr, name}], part);
}

}  // namespace

void NameIndex::fill() {
  if (!std::exchange(is_filled_, true)) note_block(main_);
}

Values NameIndex::values(const Block* block, const std::string& name) {
  fill();
  return current(values_, {block, name}, [&](const Value& value) { return value.name == name; });
}

std::vector<Node*> NameIndex::nodes(const Block* block, const std::string& label) {
  fill();
  return current(nodes_, {block, label}, [&](const Node& node) { return node.label() == label; });
}

std::vector<Node*> NameIndex::nodes_at(const std::string& path) {
  fill();
  return current(paths_, {nullptr, path}, [&](const Node& node) { return node.path() == path; });
}

std::vector<size_t> NameIndex::outputs(const Block& block, const std::string& name) {
  fill();
  std::vector<size_t> positions;
  current(outputs_, {&block, name}, [&](const Value& value) {
    const size_t before = positions.size();
    for (const Use& use : value.uses()) {
      if (use.node->is_return() && block.ports()[use.index].name == name) positions.push_back(use.index);
    }
    return positions.size() > before;
  });
  std::sort(positions.begin(), positions.end());
  positions.erase(std::unique(positions.begin(), positions.end()), positions.end());
  return positions;
}

bool NameIndex::is_taken(const Block& block, const std::string& name, const Value* except) {
  for (const size_t position : outputs(block, name)) {
    if (block.outputs()[position] != except) return true;
  }
  for (const Value* value : values(&block, name)) {
    if (value != except) return true;
  }
  return block.owner() != nullptr && is_taken(block.owner()->block(), name, except);
}

void NameIndex::check_is_free(const Block& block, const std::string& name, const Value* except) {
  if (!name.empty() && is_taken(block, name, except)) fail("the graph already has a value named '{}'", name);
}

std::string NameIndex::free_name(const Block& block, const std::string& stem) {
  if (!is_taken(block, stem)) return stem;
  for (int& number = last_numbers_.try_emplace({&block, stem}, 1).first->second;; ++number) {
    std::string name = fmt::format("{}_{}", stem, number);
    if (!is_taken(block, name)) return name;
  }
}

void NameIndex::rename(Value& value, std::string name) {
  // A node without a name goes by that of its first result.
  Node* producer = value.producer();
  const std::string label = producer != nullptr ? producer->label() : "";
  value.name = std::move(name);
  note(&value);
  if (producer != nullptr && producer->label() != label) note(*producer);
}

Value* NameIndex::note(Value* value) {
  const bool is_named = value != nullptr && !value->name.empty() && value->kind() != Value::Kind::kCapture;
  if (is_filled_ && is_named) list_under(values_, value->name, value);
  return value;
}

void NameIndex::note(Node& node) {
  if (!is_filled_) return;
  list_under(nodes_, node.label(), &node);
  if (node.block().owner() != nullptr) list(paths_[{nullptr, node.path()}], &node);
  for (const Body& body : node.bodies()) note_block(*body.block);
  for (Value* result : node.outputs()) note(result);
}

void NameIndex::note_output(const Block& block, size_t index) {
  Value* value = block.outputs()[index];
  if (is_filled_ && value != nullptr) list(outputs_[{&block, block.ports()[index].name}], value);
}

void NameIndex::note_block(const Block& block) {
  for (Value* input : block.inputs()) note(input);
  for (Value* constant : block.constants()) note(constant);
  for (Node* node : block.nodes()) note(*node);
  for (size_t i = 0; i < block.ports().size(); ++i) note_output(block, i);
}

}  // namespace tensorgraft
