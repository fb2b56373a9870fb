#pragma once

#include <memory>

#include "gpu/cuda/queue.h"

namespace tensorgraft::gpu::cuda {

/// Replays work as a CUDA graph from the second time that it is asked for at the same addresses.
std::unique_ptr<MemorySpace::Replay> make_graph_replay(const Queue& queue);

}  // namespace tensorgraft::gpu::cuda
