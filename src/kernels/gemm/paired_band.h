#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/gemm/paired_tile.h"
#include "kernels/gemm/paired_weights.h"

namespace tensorgraft {

/// Some rows of a left operand, copied into tiles: first those that can be paired, and then the rest. So a
/// row's result does not depend on its neighbours.
class PairedBand {
 public:
  /// Which rows a band holds, and for which weights.
  struct Source {
    uint64_t call = 0;  ///< From `new_call`.
    const float* a = nullptr;
    int64_t a_stride = 0;
    int64_t rows = 0;
    const PairedWeights* weights = nullptr;

    bool operator==(const Source& other) const = default;
  };

  /// A number that tells one product from any other of the same memory.
  static uint64_t new_call();

  /// The calling thread's band. Its tasks mostly follow each other along one, which is then copied once.
  static const PairedBand& of(const Source& source);

  /// Does what `multiply_panel` would with the slice that starts at depth `k`, of the panel at `column`.
  void multiply(PanelProduct product, int64_t k, int64_t column) const;

 private:
  void fill(const Source& source);

  Source source_;
  std::shared_ptr<std::byte> memory_;
  int64_t capacity_ = 0;
  std::vector<PairedRow> rows_;
  std::vector<int64_t> unfit_;
  int64_t paired_rows_ = 0;
};

}  // namespace tensorgraft
