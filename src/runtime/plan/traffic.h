#pragma once

#include <span>

#include "runtime/plan/plan.h"

namespace tensorgraft {

/// Adds to `cost.bytes`, which has those of the results, what a bound instruction reads. An operand that was
/// left out is null. `elements` is the size of the results.
void count_reads(const Plan& plan, const Instruction& instruction, std::span<const Array* const> operands,
                 int64_t elements, Cost& cost);

}  // namespace tensorgraft
