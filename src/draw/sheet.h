#pragma once

#include "draw/contents.h"

namespace tensorgraft::draw {

/// One group in Graphviz's language. The groups in it are a box each, or with `is_unfolded` frames around
/// their contents at every depth.
///
/// The page relies on the ids: "b3" is box 3, "g3" group 3, "s3_0" a stub for box 3 where that lies outside,
/// and "b3-g4" a wire.
std::string sheet_of(const Diagram& diagram, const std::vector<Contents>& contents, int group,
                     bool is_unfolded);

}  // namespace tensorgraft::draw
