#pragma once

// The fusions that only the CPU wants. Each has a function that finds a group at a node, and one that makes
// the group's step. cpu_backend.cpp lists them.

#include "cpu/lowering.h"
#include "rewrite/grouping.h"

namespace tensorgraft {

/// What a fusion is asked with. It fills in the members and the inputs; fewer than two members are no group.
struct Joining : Grouping {
  Node& root() const { return match.root(); }

  Match& match;  ///< Takes the reason for a near miss.
  /// Whether a node may be in one step with the root.
  FunctionRef<bool(const Node&)> may_join;
  /// Whether products with constant weights are to run in bfloat16.
  bool rounds_products;
};

/// Float32 elementwise nodes, and conversions to and from 8-bit codes, whose values have one shape and of
/// which only the root is read from outside. A lone float32 one is lowered in the same way; any other node
/// gets null.
void find_chain(Joining& joining);
std::unique_ptr<Step> lower_chain(Lowering& lowering);

/// A 2-D depthwise convolution with the one before it, the one after it, or both. A few lines at a time go
/// through them all, so that the wide images in between never leave the cache.
void find_separable_block(Joining& joining);
std::unique_ptr<Step> lower_separable_block(Lowering& lowering);

/// A pointwise convolution with a wider one before it, with a product by a factor for each image and channel
/// before that, or with both. A band of pixels at a time goes through them all.
void find_pointwise_block(Joining& joining);
std::unique_ptr<Step> lower_pointwise_block(Lowering& lowering);

/// A ConvTranspose and its activation, which is applied to each row once that is complete.
void find_activated_transpose(Joining& joining);
std::unique_ptr<Step> lower_activated_transpose(Lowering& lowering);

/// Dense nodes that read the same value, as attention's three projections do. Their weights are not joined,
/// so one that other nodes share is still packed once.
void find_sibling_layers(Joining& joining);
std::unique_ptr<Step> lower_sibling_layers(Lowering& lowering);

/// MatMulNBits nodes that round the same value to 8 bits, each with the bias, activation and residual that
/// follow it. One may be multiplied by another, as in a gated unit.
void find_block_layers(Joining& joining);
std::unique_ptr<Step> lower_block_layers(Lowering& lowering);

/// A Dense and a norm along the rows of its result. The thread that completes some rows normalises them while
/// they are in its cache, and the threads wait for each other once.
void find_normed_layer(Joining& joining);
std::unique_ptr<Step> lower_normed_layer(Lowering& lowering);

/// A GroupNormalization or InstanceNormalization, and the activation that is all that reads it.
void find_activated_norm(Joining& joining);
std::unique_ptr<Step> lower_activated_norm(Lowering& lowering);

/// A Gather of a table's rows and the sum or mean of each bag of them, with any weights in between. The rows
/// are added where they lie.
void find_embedding_bag(Joining& joining);
std::unique_ptr<Step> lower_embedding_bag(Lowering& lowering);

}  // namespace tensorgraft
