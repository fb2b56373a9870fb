#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace tensorgraft::draw {

/// `count` copies of `period` symbols, one after another.
struct Repeat {
  size_t start = 0;
  size_t period = 0;
  size_t count = 0;
};

/// The longest repeats that do not overlap, each with its shortest period, in their order. `crossings` says
/// what it costs to cut ahead of each symbol, which decides where a copy begins.
std::vector<Repeat> find_repeats(std::span<const int> symbols, std::span<const int> crossings);

}  // namespace tensorgraft::draw
