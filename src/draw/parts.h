#pragma once

#include "core/function_ref.h"
#include "draw/members.h"

namespace tensorgraft::draw {

/// Joins neighbours into parts until at most `most` members are left, which is 8 or more. Small ones are
/// joined first, and cuts that few wires cross are kept. The members are in the wiring's order, and `arrange`
/// folds what each part holds.
Members fold_parts(const Wiring& wiring, Members members, size_t most, FunctionRef<Members(Members)> arrange);

}  // namespace tensorgraft::draw
