#include "edit/builder/place.h"

#include <list>
#include <mutex>

#include "core/fail.h"
#include "core/threads/fork_safe_mutex.h"
#include "edit/rewire.h"
#include "edit/scopes.h"
#include "ir/model.h"

namespace tensorgraft {
namespace {

/// An open body, or else a name scope.
struct Opening {
  const Model* model;
  Block* body;
  std::string name;
};

std::list<Opening>& openings() {
  // Never destroyed: a scope may be dropped while the process exits.
  static auto* const all = new std::list<Opening>;
  return *all;
}

std::mutex& openings_mutex() { return fork_safe_mutex(&openings()); }

Builder::Scope open(const Graph& graph, Block* body, const std::string& name) {
  std::unique_lock lock(openings_mutex());
  const auto entry = openings().insert(openings().end(), {&graph.model(), body, name});
  lock.unlock();
  // The deleter holds the graph, so that no other model can come to have its address.
  return {&*entry, [entry, graph](const void*) {
            const std::lock_guard closing(openings_mutex());
            openings().erase(entry);
          }};
}

/// Whether `value`, of the same block as `node`, is made by it or after it.
bool comes_too_late(const Value& value, const Node* node) {
  for (; node != nullptr && value.producer() != nullptr; node = node->next()) {
    if (node == value.producer()) return true;
  }
  return false;
}

}  // namespace

Builder::Scope open_body(const Graph& graph, Block& body) { return open(graph, &body, ""); }

Builder::Scope open_name_scope(const Graph& graph, const std::string& name) {
  return open(graph, nullptr, name);
}

Block* current_body(const Graph& graph) {
  const std::lock_guard lock(openings_mutex());
  Block* body = nullptr;
  for (const Opening& opening : openings()) {
    if (opening.model == &graph.model() && opening.body != nullptr) body = opening.body;
  }
  return body;
}

std::string name_prefix(const Graph& graph) {
  const std::lock_guard lock(openings_mutex());
  std::string prefix;
  for (const Opening& opening : openings()) {
    if (opening.model != &graph.model()) continue;
    prefix = opening.body != nullptr ? "" : fmt::format("{}{}/", prefix, opening.name);
  }
  return prefix;
}

Block& block_for(const Graph& graph, const Arguments& arguments) {
  if (Block* body = current_body(graph)) return BodyRef(graph, *body).get();
  Block* block = &graph.model().main;
  for (const Argument& argument : arguments) {
    if (!argument.value() || &argument.value()->graph().model() != &graph.model()) continue;
    Block& home = argument.value()->get().block();
    if (encloses(*block, home)) block = &home;
  }
  return *block;
}

Value* bring_into(Block& block, const Graph& graph, const ValueRef& handle) {
  Value& value = value_in(graph, handle);
  if (&value.block() == &block) return &value;
  if (!encloses(value.block(), block)) {
    fail("{} is inside a body and cannot be used outside it; return it from the body", quoted(value));
  }
  const Node* holder = ancestor_in(value.block(), *block.owner());
  if (comes_too_late(value, holder)) {
    fail("{} cannot be used inside {}, which runs before it is made", quoted(value), holder->path());
  }
  return block.capture(&value);
}

}  // namespace tensorgraft
