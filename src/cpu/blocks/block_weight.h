#pragma once

#include <optional>
#include <vector>

#include "cpu/lowering.h"
#include "kernels/blocks/rounded_gemm.h"

namespace tensorgraft {

/// The weight and the bias of a MatMulNBits node, in the form that the kernels pack.
class BlockWeight {
 public:
  /// Whether the node has only constant weights, whose sizes inference has accepted, and no `g_idx`.
  static bool is_fixed(const Node& node);

  /// The node must be such. The file's pages are given back when this is destroyed.
  explicit BlockWeight(const Node& node);
  BlockWeight(const BlockWeight&) = delete;
  BlockWeight& operator=(const BlockWeight&) = delete;
  ~BlockWeight();

  const BlockMatrix& matrix() const { return matrix_; }
  /// Empty if there is none.
  const std::vector<float>& bias() const { return bias_; }
  void set_bias(const Weight& bias);

  /// Whether the node allows its input to be rounded to 8 bits, and integer sums can then serve.
  bool rounds_input() const;
  CodeMatrix pack_codes(const Lowering& lowering) const;

 private:
  const Node* node_;
  Tensor scales_;
  Tensor zero_points_;
  std::vector<float> bias_;
  BlockMatrix matrix_;
};

}  // namespace tensorgraft
