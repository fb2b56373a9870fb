#include "rewrite/common_subexpressions.h"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "core/arrays/dtypes.h"
#include "ir/dead_code.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Bytes that are equal only if what was added is. Floats count by their bits, so 0 and -0 stay apart.
class Key {
 public:
  template <class T>
  void add(const T* items, size_t count) {
    bytes_.append(reinterpret_cast<const char*>(&count), sizeof count);
    if (count > 0) bytes_.append(reinterpret_cast<const char*>(items), count * sizeof(T));
  }
  void add(int64_t number) { add(&number, 1); }
  template <class List>
  void add_list(const List& list) {
    add(list.data(), list.size());
  }

  /// A large weight counts by its address, and so stays unread.
  void add(const Weight& weight) {
    constexpr int64_t kLargestCompared = 64;
    const DType dtype = weight.dtype();
    if (weight.size() > kLargestCompared || dtype == DType::kString || bits_of(dtype) < 8) {
      return add(reinterpret_cast<intptr_t>(&weight));
    }
    add(static_cast<int64_t>(dtype));
    add_list(weight.shape());
    add(weight.unaligned_bytes(), weight.size() * size_of(dtype));
  }

  /// False for a kind of attribute that is not compared.
  bool add(const Attribute& attribute) {
    add_list(attribute.name);
    add(static_cast<int64_t>(attribute.content.index()));
    if (const auto* integer = attribute.get<int64_t>()) {
      add(*integer);
    } else if (const auto* real = attribute.get<float>()) {
      add(real, 1);
    } else if (const auto* text = attribute.get<std::string>()) {
      add_list(*text);
    } else if (const auto* integers = attribute.get<Ints>()) {
      add_list(*integers);
    } else if (const auto* reals = attribute.get<std::vector<float>>()) {
      add_list(*reals);
    } else if (const auto* tensor = attribute.get<WeightPtr>()) {
      add(**tensor);
    } else {
      return false;
    }
    return true;
  }

  /// The operator and its settings. False if those cannot be compared.
  bool add(const Node& node) {
    add_list(node.op.domain);
    add_list(node.op.type);
    add(node.op.version);
    add(static_cast<int64_t>(node.attributes.size()));
    return node.bodies().empty() && std::all_of(node.attributes.begin(), node.attributes.end(),
                                                [&](const Attribute& attribute) { return add(attribute); });
  }

  std::string take() { return std::move(bytes_); }

 private:
  std::string bytes_;
};

std::optional<std::string> key_of(const Node& node) {
  const Op* op = find_op(node);
  Key key;
  if (op == nullptr || op->has(kRandom) || !key.add(node)) return std::nullopt;
  Values inputs = node.inputs();
  if (op->has(kCommutative) && inputs.size() == 2) std::sort(inputs.begin(), inputs.end(), std::less<>());
  key.add_list(inputs);
  for (const Value* output : node.outputs()) key.add(output != nullptr ? 1 : 0);
  return key.take();
}

void merge_constants(Block& block) {
  std::unordered_map<std::string, Value*> seen;
  for (const Values& values : {block.captures(), block.constants()}) {
    for (Value* value : values) {
      Key key;
      value->constant() ? key.add(*value->constant()) : key.add(reinterpret_cast<intptr_t>(value->outer()));
      value->replace_uses_with(seen.try_emplace(key.take(), value).first->second);
    }
  }
}

void merge_nodes(Block& block) {
  merge_constants(block);
  std::unordered_map<std::string, Node*> seen;
  std::unordered_map<std::string, Values> by_contents;
  for (Node* node : block.nodes()) {
    for (const Body& body : node->bodies()) merge_nodes(*body.block);
    std::optional<std::string> key = key_of(*node);
    if (!key) continue;
    const Node* first = seen.try_emplace(std::move(*key), node).first->second;
    for (size_t i = 0; i < node->outputs().size(); ++i) {
      if (node->output(i) != nullptr) node->output(i)->replace_uses_with(first->output(i));
    }
    Value* result = node->output();
    if (first != node || result == nullptr || !result->type.contents) continue;
    Values& alike = by_contents[to_string(*result->type.contents)];
    const auto same = std::find_if(alike.begin(), alike.end(),
                                   [&](const Value* other) { return other->type == result->type; });
    same != alike.end() ? result->replace_uses_with(*same) : alike.push_back(result);
  }
}

}  // namespace

int merge_common_subexpressions(Block& block) {
  merge_nodes(block);
  return remove_dead_code(block);
}

std::string structure_of(const Block& block) {
  Key key;
  std::unordered_map<const Value*, int64_t> numbers = {{nullptr, -1}};
  const auto add_values = [&](const Values& values) {
    key.add(static_cast<int64_t>(values.size()));
    for (const Value* value : values) {
      key.add(numbers.try_emplace(value, numbers.size()).first->second);
      if (value != nullptr && value->constant()) key.add(*value->constant());
    }
  };
  add_values(block.inputs());
  for (const Node* node : block.nodes()) {
    add_values(node->inputs());
    add_values(node->outputs());
    if (!key.add(*node)) key.add(reinterpret_cast<intptr_t>(node));
  }
  add_values(block.outputs());
  return key.take();
}

}  // namespace tensorgraft
