#include "edit/node_order.h"

namespace tensorgraft {

bool NodeOrder::precedes(const Node* a, const Node* b) {
  // Ranking one node may renumber others, so both are ranked before either is read.
  for (const Node* node : {a, b}) {
    if (!ranks_.contains(node)) give_rank(node);
  }
  return ranks_[a] < ranks_[b];
}

/// Spreads a stretch of nodes evenly between its neighbours. The stretch grows until the gaps are wider than
/// it is long, which keeps the renumbering to a logarithm of the block's size for each new node.
void NodeOrder::give_rank(const Node* node) {
  const Node* first = node;
  const Node* last = node;
  uint64_t count = 1;
  for (uint64_t wider = 0;; wider = count) {
    const auto takes = [&](const Node* next, uint64_t taken) {
      return next != nullptr && (taken < wider || !ranks_.contains(next));
    };
    for (uint64_t taken = 0; takes(first->previous(), taken); ++taken, ++count) first = first->previous();
    for (uint64_t taken = 0; takes(last->next(), taken); ++taken, ++count) last = last->next();
    uint64_t rank = first->previous() != nullptr ? ranks_[first->previous()] : 0;
    const uint64_t gap = ((last->next() != nullptr ? ranks_[last->next()] : UINT64_MAX) - rank) / (count + 1);
    if (gap <= count) continue;
    for (const Node* next = first; next != last->next(); next = next->next()) ranks_[next] = rank += gap;
    return;
  }
}

}  // namespace tensorgraft
