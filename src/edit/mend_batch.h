#pragma once

// The edit behind `free_batch`. It goes by shapes alone, so its result is a guess until it has been run.

#include <string>

#include "tensorgraft/graph.h"

namespace tensorgraft {

/// Gives the inputs' constant first size this name, and mends the shapes into which it was baked. Returns the
/// size that it had. The caller holds the graph's lock.
int64_t mend_batch(const Graph& graph, const std::string& name);

/// An inferred copy in which the batch is `batch`, and every other dynamic size is one number.
Graph at_batch(const Graph& graph, const std::string& name, int64_t batch);

/// Throws at the first node of a mended graph whose shapes do not follow the batch size.
void check_batch_shapes(const Graph& freed, const std::string& name, int64_t batch);

}  // namespace tensorgraft
