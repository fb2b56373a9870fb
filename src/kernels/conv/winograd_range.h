#pragma once

#include "kernels/conv/line_winograd.h"
#include "kernels/conv/winograd.h"
#include "kernels/gemm/gemm.h"

// Winograd's method gives each result an error in proportion to the largest numbers of its whole tile, where
// a direct sum's depends on its own terms alone. These say when the two are alike.

namespace tensorgraft {

/// Sets `gains` to each input channel's share of the filters, a matrix of [taps * inputs, outputs]. Returns
/// false for filters that are not finite, that all but ignore much of what they read, or that are fixed-point
/// numbers.
bool survey_filters(const PackedMatrix& filters, int64_t taps, float* gains);

/// Whether each 3x3 window of the first `rows` by `columns` has a fair share of the tile's `energy`.
bool is_even_tile(const WinogradPixels& pixels, int64_t channels, const float* gains, float energy,
                  int64_t rows, int64_t columns);

/// The same along a line, for each of its first `tiles`. Only the first `windows` count. `energies` is as the
/// transform gave it, with as much room again behind the tiles that it read and one more.
void find_uneven_tiles(const LineInput& input, const LineScheme& scheme, int64_t tiles, int64_t windows,
                       float* energies, bool* is_uneven);

}  // namespace tensorgraft
