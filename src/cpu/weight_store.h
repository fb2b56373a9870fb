#pragma once

#include <map>
#include <memory>
#include <vector>

#include "core/memory/weight.h"
#include "kernels/gemm/gemm.h"

namespace tensorgraft {

/// The memory of an engine's packed weights. They lie end to end, in the order of their use, so that small
/// ones share huge pages too.
class WeightStore {
 public:
  /// A packed matrix that holds every bit of a dense array: one of [depth, columns], or if `is_transposed` of
  /// [columns, depth / taps, taps], whose taps come first in the packed depth.
  struct Packing {
    PackedMatrix matrix;
    bool is_transposed = false;
    int64_t taps = 1;

    size_t bytes() const { return matrix.depth() * matrix.columns() * sizeof(float); }
    /// Writes the array again.
    void unpack(std::byte* to) const;
  };

  explicit WeightStore(bool allows_bfloat16 = false) : allows_bfloat16_(allows_bfloat16) {}

  /// Whether a step may round its weights, and what it multiplies them by, to bfloat16.
  bool allows_bfloat16() const { return allows_bfloat16_; }

  /// Zeroed and aligned memory that lasts as long as the store. The threads have the system clear it.
  std::byte* reserve(size_t bytes, const Threads& threads);

  PackedMatrix pack(const MatrixView& matrix, const Threads& threads);

  /// Packs a float32 matrix straight from its file, or its transpose, once however many nodes share it.
  PackedMatrix pack(const WeightPtr& weight, bool transposed, const Threads& threads);

  /// Says that the array at `source` need not be kept. `pack` does so itself.
  void note_packing(const void* source, const Packing& packing) { packings_[source] = packing; }
  /// That of the last array that started at `source`, or null.
  const Packing* packing_at(const void* source) const;

  size_t bytes() const { return total_bytes_; }

 private:
  struct Packed {
    std::weak_ptr<const Weight> source;
    PackedMatrix matrix;
  };

  /// Has the system clear the pages of the last reservation, which starts at `start`.
  void fault_in(const std::byte* start, const Threads& threads);

  bool allows_bfloat16_;
  std::vector<std::shared_ptr<std::byte>> slabs_;
  size_t slab_bytes_ = 0;
  size_t used_bytes_ = 0;
  size_t faulted_bytes_ = 0;
  size_t total_bytes_ = 0;
  std::map<std::pair<const Weight*, bool>, Packed> packed_;
  std::map<const void*, Packing> packings_;
};

}  // namespace tensorgraft
