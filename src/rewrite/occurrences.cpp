#include "tensorgraft/occurrences.h"

#include "core/fail.h"
#include "edit/scopes.h"
#include "edit/types.h"
#include "ir/clone.h"
#include "rewrite/pattern.h"

namespace tensorgraft {
namespace {

/// A copy of a graph in which Constant nodes have become constants, as patterns see no others.
class Searched {
 public:
  Searched(const Graph& graph, Pattern pattern) : graph_(graph), pattern_(std::move(pattern)) {
    ensure_types(graph.model());
    ValueMap copies;
    copy_block(graph.model().main, copy_.main, copies);
    for_each_value(graph.model().main, [&](Value& value) {
      const auto found = copies.find(&value);
      if (found == copies.end()) return;
      Value* copy = found->second;
      copy->type = value.type;
      originals_[copy] = &value;
      if (value.producer() == nullptr || !value.producer()->is("Constant")) return;
      if (const WeightPtr weight = weight_behind(value)) {
        Value* constant = copy->block().add_constant(value.name, weight);
        copy->replace_uses_with(constant);
        originals_[constant] = &value;
      }
    });
  }

  const Block& main() const { return copy_.main; }

  ValueRef original(Value& copy) const { return {graph_, *originals_.at(&origin_of(copy))}; }

 private:
  Graph graph_;
  Pattern pattern_;  ///< Matches point into it.
  Model copy_;
  ValueMap originals_;
};

}  // namespace

ValueRef Occurrence::operator[](const Pattern& part) const {
  const std::optional<ValueRef> value = lookup_(part);
  if (!value) fail("the pattern that was looked up is not a part of this match");
  return *value;
}

std::vector<Occurrence> find_occurrences(const Graph& graph, const Pattern& pattern) {
  const ModelLock lock(graph.model());
  const auto searched = std::make_shared<const Searched>(graph, pattern);
  std::vector<Occurrence> found;
  searched->main().for_each_node([&](Node& node) {
    Match::find(pattern, node, [&](const Match& match) {
      if (!match.obstacle().empty()) return false;
      const NodeRef root(graph, *searched->original(*match[pattern]).get().producer());
      found.emplace_back(root, [searched, match](const Pattern& part) {
        return match[part] != nullptr ? std::optional(searched->original(*match[part])) : std::nullopt;
      });
      return true;
    });
  });
  return found;
}

}  // namespace tensorgraft
