#pragma once

// The rules of each pass that runs on request. They have no names: the table in requested.cpp gives those.
// Copies of a rule may share what it has learnt of one graph, so make them anew for each.

#include "rewrite/driver.h"

namespace tensorgraft::requested {

// layouts.cpp
Rules conv1d_to_2d();
Rules transpose_wide_convs(int64_t least_width);
Rules flatten_rows();

// element_types.cpp
Rules merge_casts();
Rules cast_floats_to_int32();
Rules narrow_types();
Rules int32_top_k();

// pieces.cpp
Rules merge_slices();
Rules merge_concats();
Rules drop_empty_pieces();
Rules gathers_to_split();
Rules spell_out_reflection();

// windows.cpp
Rules split_large_kernels(int64_t largest_kernel);
Rules split_average_pools(int64_t largest_area);
Rules nearest_resize();

// constants.cpp
Rules transposed_batch_norm();
Rules constant_reshapes();

// projections.cpp
Rules split_qkv();
Rules plain_attention();

}  // namespace tensorgraft::requested
