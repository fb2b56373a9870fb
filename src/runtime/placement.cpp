#include "runtime/placement.h"

#include <algorithm>

#include "ops/fused/group.h"
#include "runtime/loops/loop_body.h"
#include "runtime/plan/view_steps.h"

namespace tensorgraft {
namespace {

bool is_for(const Backend& backend, const Node& node) {
  if (is_group(node)) return Call(node).get_string("backend") == backend.name();
  return backend.takes(node);
}

}  // namespace

Backend* Placement::backend_of(const Node& node) const {
  const auto found = std::find_if(backends_->begin(), backends_->end(),
                                  [&](const auto& backend) { return is_for(*backend, node); });
  return found != backends_->end() ? found->get() : nullptr;
}

const MemorySpace& Placement::memory_of(const Node& node) const {
  const Backend* backend = backend_of(node);
  return backend != nullptr ? backend->memory() : MemorySpace::host();
}

bool Placement::may_join(const Backend& backend, const Node& a, const Node& b) {
  return backend_of(a) == &backend && backend_of(b) == &backend && is_invariant(a) == is_invariant(b);
}

bool Placement::is_invariant(const Node& node) {
  if (node.block().owner() == nullptr || !node.block().owner()->is("Loop")) return false;
  // Rules add nodes, so those that are not yet known are worked out from the first on.
  std::vector<const Node*> unknown;
  for (const Node* earlier = &node; earlier != nullptr && !is_invariant_.contains(earlier);
       earlier = earlier->previous())
    unknown.push_back(earlier);
  for (auto next = unknown.rbegin(); next != unknown.rend(); ++next)
    is_invariant_[*next] =
        LoopBody::repeats(**next, [&](const Node& source) { return is_invariant(source); });
  return is_invariant_.at(&node);
}

std::pair<Lowered, const Backend*> Placement::lower(const Node& node, const Threads& threads) const {
  if (std::unique_ptr<Step> view = view_step(Call(node))) return {Lowered{std::move(view)}, nullptr};
  for (const std::shared_ptr<Backend>& backend : *backends_) {
    if (!is_for(*backend, node)) continue;
    if (Lowered lowered = backend->lower(node, threads); lowered.step)
      return {std::move(lowered), backend.get()};
  }
  return {};
}

}  // namespace tensorgraft
