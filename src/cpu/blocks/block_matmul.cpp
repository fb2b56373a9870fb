// The step for a MatMulNBits that no fusion has taken.

#include "core/arrays/convert.h"
#include "cpu/blocks/block_weight.h"

namespace tensorgraft {
namespace {

/// It computes in float32, or with 8-bit rows if the node allows that, whatever the type of its input is.
class BlockMatMul final : public Step {
 public:
  explicit BlockMatMul(Lowering& lowering) {
    const BlockWeight weight(lowering.node());
    depth_ = weight.matrix().depth;
    if (weight.rounds_input()) {
      rounded_ = {weight.pack_codes(lowering)};
    } else {
      packed_ = PackedBlockMatrix(weight.matrix(), lowering.threads());
      bias_ = weight.bias();
    }
    for (size_t i = 1; i < lowering.input_count(); ++i) {
      if (lowering.has_input(i)) lowering.take(i);
    }
  }

  bool bind(Binder& b) const override {
    const Array a = b.dense_input(0);
    const Array y = b.dense_output();
    b.count_multiplies(y.size() * depth_);
    const bool is_float32 = a.dtype == DType::kFloat32;
    const Place wide_a = is_float32 ? a.place : b.scratch(a.size() * sizeof(float));
    const Place wide_y = is_float32 ? y.place : b.scratch(y.size() * sizeof(float));
    if (!is_float32) emit_conversion(b, a.dtype, a.place, DType::kFloat32, wide_a, a.size());
    b.emit([=, this, rows = a.size() / depth_](const Frame& f) {
      multiply(f.at(wide_a), rows, f.at(wide_y), f.threads());
    });
    if (!is_float32) emit_conversion(b, DType::kFloat32, wide_y, y.dtype, y.place, y.size());
    return true;
  }

 private:
  static void emit_conversion(Binder& b, DType from_type, Place from, DType to_type, Place to, int64_t size) {
    b.emit([=](const Frame& f) {
      Tensor result = Tensor::borrow(to_type, {size}, f.at<std::byte>(to));
      convert_into(Tensor::borrow(from_type, {size}, f.at<std::byte>(from)), result);
    });
  }

  void multiply(const float* a, int64_t rows, float* y, const Threads& threads) const {
    if (!rounded_) return block_gemm(a, rows, packed_, bias_.empty() ? nullptr : bias_.data(), y, threads);
    const RoundedProduct product = {.layer = &*rounded_, .out = y};
    rounded_gemm(a, depth_, rows, {&product, 1}, threads);
  }

  int64_t depth_;
  std::optional<CodeLayer> rounded_;
  PackedBlockMatrix packed_;
  std::vector<float> bias_;
};

std::unique_ptr<Step> lower_block_matmul(Lowering& lowering) {
  return BlockWeight::is_fixed(lowering.node()) ? std::make_unique<BlockMatMul>(lowering) : nullptr;
}

}  // namespace

void add_block_matmul_steps(StepTable& table) {
  table.add("MatMulNBits", kMicrosoftDomain, lower_block_matmul);
}

}  // namespace tensorgraft
