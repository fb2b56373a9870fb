#pragma once

#include <cstddef>

namespace tensorgraft {

/// Bounds the memory that a file asks for by other means than spelling out its contents: sparse tensors,
/// repeated values, compression.
class Inflation {
 public:
  explicit Inflation(size_t file_bytes) { credit(file_bytes); }

  /// Counts the bytes of a data file as the model's own.
  void credit(size_t file_bytes);

  bool can_take(double bytes) const { return taken_ + bytes <= most_; }
  /// Throws unless `can_take`.
  void take(double bytes);

 private:
  static constexpr double kFreeBytes = 64 << 20;

  double most_ = kFreeBytes;
  double taken_ = 0;
};

}  // namespace tensorgraft
