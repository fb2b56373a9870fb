#pragma once

#include "core/function_ref.h"
#include "draw/members.h"

namespace tensorgraft::draw {

/// Makes a block of each copy of a run of operators that repeats. The members are in the wiring's order, and
/// `arrange` folds what each block holds.
Members fold_layers(const Wiring& wiring, Members members, FunctionRef<Members(Members)> arrange);

/// Makes one block of each run of blocks of a kind. If they are three or more, others may lie between.
Members stack_layers(Members members, FunctionRef<Members(Members)> arrange);

/// "layer.0 to layer.11" and "12 × 40 nodes", for members that start and end with blocks of one kind.
Group stack_group(const Members& members);

}  // namespace tensorgraft::draw
