#include "formats/inflation.h"

#include "core/fail.h"

namespace tensorgraft {
namespace {

/// The best that deflate can do is 1032 to 1, so NumPy writes no archive that is refused.
constexpr double kMostRatio = 1100;

}  // namespace

void Inflation::credit(size_t file_bytes) { most_ += kMostRatio * static_cast<double>(file_bytes); }

void Inflation::take(double bytes) {
  if (!can_take(bytes)) {
    fail(ErrorKind::kUnsupported, "the file would unpack to over {:.0f} MiB, which is the limit for its size",
         most_ / (1 << 20));
  }
  taken_ += bytes;
}

}  // namespace tensorgraft
