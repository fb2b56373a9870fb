#pragma once

#include <cstdint>
#include <string>

namespace tensorgraft {

/// "90.4 MB", in powers of 1000.
std::string bytes_text(uint64_t bytes);
/// "12.3 ms"
std::string duration_text(double milliseconds);

}  // namespace tensorgraft
