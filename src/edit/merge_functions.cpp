#include "edit/merge_functions.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <map>
#include <set>

#include "core/fail.h"
#include "ir/clone.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Domain, name and overload.
using Key = std::array<std::string, 3>;
using Functions = std::map<Key, Function*>;

Key key_of(const FunctionInfo& info) { return {info.domain, info.name, info.overload}; }
Key key_of(const OpId& op) { return {op.domain, op.type, op.overload}; }

Functions functions_of(const Model& model) {
  Functions functions;
  for (const auto& function : model.functions) functions.emplace(key_of(function->info), function.get());
  return functions;
}

void for_each_node(const Model& model, FunctionRef<void(Node&)> visit) {
  model.main.for_each_node(visit);
  for (const auto& function : model.functions) function->body.for_each_node(visit);
}

template <class List, class Same>
bool all_same(const List& a, const List& b, Same same) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), same);
}

bool same_weight(const WeightPtr& a, const WeightPtr& b) {
  if (a == b) return true;
  if (!a || !b || a->dtype() != b->dtype() || a->shape() != b->shape()) return false;
  const Tensor x = a->tensor();
  const Tensor y = b->tensor();
  if (x.dtype() == DType::kString)
    return all_same(x.data<std::string>(), y.data<std::string>(), std::equal_to<>());
  return x.size() == 0 || std::memcmp(x.bytes(), y.bytes(), x.byte_size()) == 0;
}

/// By their bits, so that 0 and -0 stay apart.
bool same_float(float a, float b) { return std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b); }

bool same_attribute(const Attribute& a, const Attribute& b) {
  if (a.name != b.name || a.content.index() != b.content.index()) return false;
  if (const auto* number = a.get<int64_t>()) return *number == *b.get<int64_t>();
  if (const auto* number = a.get<float>()) return same_float(*number, *b.get<float>());
  if (const auto* text = a.get<std::string>()) return *text == *b.get<std::string>();
  if (const auto* list = a.get<Ints>()) return *list == *b.get<Ints>();
  if (const auto* list = a.get<std::vector<float>>())
    return all_same(*list, *b.get<std::vector<float>>(), same_float);
  if (const auto* list = a.get<std::vector<std::string>>())
    return *list == *b.get<std::vector<std::string>>();
  if (const auto* weight = a.get<WeightPtr>()) return same_weight(*weight, *b.get<WeightPtr>());
  if (const auto* type = a.get<Type>()) return *type == *b.get<Type>();
  if (const auto* reference = a.get<Attribute::Reference>())
    return reference->name == b.get<Attribute::Reference>()->name;
  return a.get<Attribute::Opaque>() != nullptr && !a.extras.empty() && a.extras == b.extras;
}

/// Whether two blocks are the same but for their names. What a call calls is not looked at.
class Twins {
 public:
  bool blocks(const Block& a, const Block& b) {
    const auto made = [this](Value* x, Value* y) { return pair(x, y); };
    const auto read = [this](const Value* x, const Value* y) { return is_pair(x, y); };
    if (!all_same(a.inputs(), b.inputs(), made) || !all_same(a.constants(), b.constants(), made) ||
        !all_same(a.captures(), b.captures(), made) || a.node_count() != b.node_count()) {
      return false;
    }
    for (const Node *x = a.first_node(), *y = b.first_node(); x != nullptr; x = x->next(), y = y->next()) {
      const Op* op = find_op(*x);
      const bool is_one_version = x->op.version == y->op.version || (op != nullptr && op == find_op(*y));
      const auto bodies = [this](const Body& p, const Body& q) {
        return p.name == q.name && blocks(*p.block, *q.block);
      };
      if (key_of(x->op) != key_of(y->op) || !is_one_version || !all_same(x->inputs(), y->inputs(), read) ||
          !all_same(x->attributes, y->attributes, same_attribute) ||
          !all_same(x->bodies(), y->bodies(), bodies) || !all_same(x->outputs(), y->outputs(), made)) {
        return false;
      }
    }
    return all_same(a.outputs(), b.outputs(), read);
  }

 private:
  bool is_pair(const Value* a, const Value* b) { return twins_[a] == b; }

  bool pair(const Value* a, Value* b) {
    if (a == nullptr || b == nullptr) return a == b;
    twins_[a] = b;
    return is_pair(a->outer(), b->outer()) && same_weight(a->weight(), b->weight());
  }

  ValueMap twins_;
};

bool same_function(const Function& a, const Function& b) {
  return a.info.attribute_names == b.info.attribute_names &&
         all_same(a.info.defaults, b.info.defaults, same_attribute) && Twins().blocks(a.body, b.body);
}

/// An operator of ours keeps its meaning whatever function a file gives for it.
bool is_built_in(const Key& key) {
  return (key[0].empty() || key[0] == kOwnDomain) &&
         Registry::get().find({key[0], key[1], key[0].empty() ? kNewestOpset : 1}) != nullptr;
}

/// A file has one version of each operator set, which its functions must import too.
void follow_opsets(Model& model, const std::vector<Opset>& own, const std::vector<Opset>& merged) {
  std::map<std::string, int> versions;
  for (const Opset& opset : merged) versions[opset.domain] = opset.version;
  for (const Opset& opset : own) {
    if (versions[opset.domain] == opset.version) versions.erase(opset.domain);
  }
  for (const auto& function : model.functions) {
    for (Opset& opset : function->info.opsets) {
      if (versions.contains(opset.domain)) opset.version = std::max(opset.version, versions[opset.domain]);
    }
  }
  // A function means what its body says, whichever version its domain has.
  const Functions functions = functions_of(model);
  for_each_node(model, [&](Node& node) {
    const Key key = key_of(node.op);
    if (!versions.contains(key[0]) || !functions.contains(key) || is_built_in(key)) return;
    node.op.version = std::max(node.op.version, versions[key[0]]);
  });
}

/// The functions of `owner` that `user` would call by mistake, as it has an operator of that name.
std::set<Key> hiding_operators(const Functions& owner, const Model& user) {
  const Functions own = functions_of(user);
  std::set<Key> keys;
  for_each_node(user, [&](const Node& node) {
    const Key key = key_of(node.op);
    if (owner.contains(key) && !own.contains(key) && !is_built_in(key)) keys.insert(key);
  });
  return keys;
}

/// Adds the functions of `from` that differ from their namesakes, if only in something that they call.
void add_differing(const Functions& from, const Functions& to, std::set<Key>& keys) {
  std::map<Key, std::vector<Key>> callers;
  for (const auto& entry : from) {
    const auto namesake = to.find(entry.first);
    if (namesake == to.end()) continue;
    if (!same_function(*entry.second, *namesake->second)) keys.insert(entry.first);
    entry.second->body.for_each_node(
        [&](const Node& node) { callers[key_of(node.op)].push_back(entry.first); });
  }
  for (std::vector<Key> pending(keys.begin(), keys.end()); !pending.empty();) {
    const std::vector<Key>& affected = callers[pending.back()];
    pending.pop_back();
    for (const Key& caller : affected) {
      if (keys.insert(caller).second) pending.push_back(caller);
    }
  }
}

void rename_functions(Model& model, const std::set<Key>& keys, std::set<Key>& taken) {
  std::map<Key, Key> renamed;
  for (const auto& function : model.functions) {
    const Key key = key_of(function->info);
    if (!keys.contains(key)) continue;
    // Overloads need a newer file, so they serve only where the name says what the operator is.
    const size_t part = is_built_in(key) ? 2 : 1;
    Key fresh = key;
    for (int count = 1; !taken.insert(fresh).second; ++count)
      fresh[part] = fmt::format("{}_{}", key[part], count);
    function->info.name = fresh[1];
    function->info.overload = fresh[2];
    renamed.emplace(key, fresh);
  }
  for_each_node(model, [&](Node& node) {
    const auto found = renamed.find(key_of(node.op));
    if (found == renamed.end()) return;
    node.op.type = found->second[1];
    node.op.overload = found->second[2];
  });
}

}  // namespace

void merge_functions(Model& from, Model& to, const std::vector<Opset>& earlier) {
  if (from.functions.empty() && to.functions.empty()) return;
  follow_opsets(from, from.info.opsets, to.info.opsets);
  follow_opsets(to, earlier, to.info.opsets);
  std::set<Key> taken;
  for (const Model* model : {&from, &to}) {
    for (const auto& function : model->functions) taken.insert(key_of(function->info));
    for_each_node(*model, [&](const Node& node) { taken.insert(key_of(node.op)); });
  }
  std::set<Key> clashing = hiding_operators(functions_of(from), to);
  rename_functions(to, hiding_operators(functions_of(to), from), taken);
  const Functions kept = functions_of(to);
  add_differing(functions_of(from), kept, clashing);
  rename_functions(from, clashing, taken);
  for (const auto& function : from.functions) {
    if (!kept.contains(key_of(function->info))) copy_function(*function, to);
  }
}

}  // namespace tensorgraft
