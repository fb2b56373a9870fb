#pragma once

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// Both in one, with what was added, removed and changed marked. Neither is folded yet.
Diagram difference(const Diagram& before, const Diagram& after);

}  // namespace tensorgraft::draw
