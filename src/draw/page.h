#pragma once

#include "draw/contents.h"
#include "draw/graphviz.h"

namespace tensorgraft::draw {

/// One HTML file with a laid-out sheet for each group, which loads nothing else.
std::string page_of(const Diagram& diagram, const std::vector<Contents>& contents, bool starts_unfolded,
                    const Interrupted& interrupted);

}  // namespace tensorgraft::draw
