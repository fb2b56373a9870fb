#pragma once

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// So many boxes can be taken in at once, and are never folded.
inline constexpr size_t kFewBoxes = 60;
/// So many are laid out in a fraction of a second.
inline constexpr size_t kManyBoxes = 250;

/// Adds groups until none has more members than Graphviz lays out quickly: by the scopes in the boxes' names,
/// then by operators that repeat, and last by cutting what is left into parts. If the picture
/// `starts_folded`, repeated layers and ports share a group too, and the outermost sheet has only about a
/// dozen members.
void fold_blocks(Diagram& diagram, bool starts_folded);

}  // namespace tensorgraft::draw
