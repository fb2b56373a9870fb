#pragma once

#include <array>
#include <map>
#include <unordered_set>

#include "edit/name_index.h"
#include "edit/node_order.h"
#include "ir/model.h"

namespace tensorgraft {

/// What keeps the cost of an edit apart from the size of the graph.
struct EditCache {
  NameIndex names;
  NodeOrder order;
  /// Results of unknown rank whose change has been followed up, so that no declaration behind them is left
  /// to drop. Declaring a type empties it.
  std::unordered_set<const Value*> doubted;
  /// By domain, name and overload. It is filled at the first call of one.
  std::map<std::array<std::string, 3>, const Function*> functions;
};

inline EditCache& cache_of(Model& model) {
  if (!model.edit_cache) model.edit_cache = std::make_shared<EditCache>(EditCache{NameIndex(model.main)});
  return *model.edit_cache;
}

inline NameIndex& names_of(Model& model) { return cache_of(model).names; }

}  // namespace tensorgraft
