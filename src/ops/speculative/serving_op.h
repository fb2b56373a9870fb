#pragma once

// Operators over a serving batch's state: many arrays of fixed types, each with a row for each request.

#include <string_view>

#include "ops/speculative/serving_batch.h"

namespace tensorgraft {

class Registry;

/// Defines an operator of the domain tensorgraft.speculative from that version on. A signature reads
///
///     "probs *stop_flags min_tokens? ; max_seq_len seed=0 -> scores:float[tokens,max_seq_len]"
///
/// with the inputs, the integer attributes and the results, of which the last two may be left out. A star
/// marks an input that is updated in place, and a question mark an optional one. An array that does not give
/// its type and axes has those that serving_op.cpp lists for its name.
///
/// Axes of one name have one size, and an array may have further axes of size 1. But `batch` need only cover
/// the live rows, `...` is any shape, which is read flat, and `1` is any shape of one element. The size of a
/// result's axis is that of an input's axis or an attribute of the same name, and else depends on the data.
void define_serving_op(const char* type, int version, std::string_view signature,
                       void (*compute)(ServingBatch&));

}  // namespace tensorgraft
