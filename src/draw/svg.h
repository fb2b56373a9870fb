#pragma once

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// Graphviz's SVG of a sheet without its comments, and with each box's path for a tooltip in place of its id.
std::string with_tooltips(std::string_view svg, const Diagram& diagram);

}  // namespace tensorgraft::draw
