#pragma once

// Products on Intel's matrix unit (AMX). They read the panels that the dot-product instructions read.

#include <cstdint>

#include "kernels/low_precision/dot_tiles.h"

namespace tensorgraft {

/// A tile register has at most so many rows, each of so many bytes.
inline constexpr int64_t kAmxRows = 16;
inline constexpr int64_t kAmxBytes = 64;

/// Whether the CPU has the unit and the system lets the process use it. The first call asks the system.
bool can_use_amx();

/// Sets the calling thread's tiles to `height` rows. Another library may change that between two of our
/// tasks.
void configure_amx(int64_t height);

/// Spares the system saving the tiles whenever it switches threads.
void release_amx();

/// The panel has at least `height` rows, and pieces that are multiples of `kAmxBytes`. The rows of each tile
/// start evenly apart. A last tile that would be lower overlaps the one before it.
void multiply_amx_bytes(DotPanel& panel, int64_t height);
void multiply_amx_bfloat16(DotPanel& panel, int64_t height);

}  // namespace tensorgraft
