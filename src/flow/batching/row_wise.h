#pragma once

// Which nodes can take the rows of several requests at once.

#include "ir/node.h"

namespace tensorgraft::flow {

/// The leading axes of a tensor, which count its rows: up to its last dynamic one, and at least the first.
/// The rest, which are fixed, are the shape of a row. Empty if it has no rows.
Dims row_axes(const Value& value);

/// Whether each row of the node's results is, by the operator's definition, a function of constants and of
/// the same row of the other inputs. Those and the results then have the same `row_axes`.
bool is_row_wise(const Node& node);

/// Whether it multiplies its rows by weights, which is the work that gains from having many rows.
bool is_product(const Node& node);

}  // namespace tensorgraft::flow
