#pragma once

#include "core/function_ref.h"
#include "rewrite/grouping.h"

namespace tensorgraft {

/// The name under which a back end joins elementwise nodes.
inline constexpr const char* kChainPass = "elementwise_chain";

/// What one back end's chains are made of.
struct ChainLinks {
  bool (*is_link)(const Node& node);
  /// The inputs of a link that its arithmetic reads as arrays.
  Values (*arrays_of)(const Node& link);
  size_t most;
};

/// Fills in the members and inputs of the longest chain that ends at the match's root: links whose results
/// have one shape, and of which only the root is read from outside. A chain that was made before joins whole.
void find_chain(Grouping& group, Match& match, const ChainLinks& links,
                FunctionRef<bool(const Node&)> may_join);

/// Numbers a value that a chain's member reads. `values` has the body's inputs, and then the results so far.
size_t number_in_chain(const Node& group, const Values& values, const Value* value);

}  // namespace tensorgraft
