#pragma once

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// The box of this path, name or result, with what lies up to `depth` wires before it and after it. A stub
/// stands for each box that those read and that is left out. Throws with the nearest names.
Diagram neighbourhood(const Diagram& whole, const std::string& name, int depth);

}  // namespace tensorgraft::draw
