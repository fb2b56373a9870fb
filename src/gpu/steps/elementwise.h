#pragma once

#include "gpu/lowering.h"
#include "rewrite/chains.h"

namespace tensorgraft::gpu {

/// Whether the type is of the kind in which shapes, lengths and conditions are kept.
bool holds_counts(const Type& type);

bool is_elementwise(const Node& node);
ChainLinks chain_links();
/// For such a node, or a Group of them. It writes a kernel for just that work.
Bind lower_elementwise(Lowering& lowering);

/// Stores `expression` in each element of `out`. It reads the inputs, which broadcast, as x0, x1...; `launch`
/// is of "map", and has whatever else it names.
void emit_map(Binding& b, Launch launch, const std::vector<Array>& inputs, const Array& out,
              std::string_view expression, const Launch::Walkers& more = {});

}  // namespace tensorgraft::gpu
