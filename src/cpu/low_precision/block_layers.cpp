// Steps for weights that are quantised in blocks.

#include "core/arrays/convert.h"
#include "cpu/lowering.h"
#include "kernels/low_precision/block_gemm.h"
#include "ops/inference.h"
#include "ops/onnx/quantised/block_quantisation.h"

namespace tensorgraft {
namespace {

/// MatMulNBits with a constant weight. It computes in float32, whatever the type of its input is.
class BlockMatMul final : public Step {
 public:
  using enum BlockQuantisation::Input;

  explicit BlockMatMul(Lowering& lowering) {
    const BlockQuantisation format(lowering);
    const auto take = [&](size_t input) {
      if (!lowering.has_input(input)) return Tensor();
      lowering.take(input);
      return lowering.node().input(input)->constant()->tensor();
    };
    const Tensor codes = take(kCodes);
    const Tensor scales = convert(take(kScales), DType::kFloat32);
    const Tensor zeros = lowering.has_input(kZeroPoints) ? format.zero_points(take(kZeroPoints)) : Tensor();
    packed_ = PackedBlockMatrix({format.depth, format.columns, static_cast<int>(format.bits),
                                 format.block_size, codes.data<uint8_t>().data(), scales.data<float>().data(),
                                 zeros.defined() ? zeros.data<float>().data() : nullptr},
                                lowering.threads());
    if (lowering.has_input(kBias)) bias_ = to_vector<float>(take(kBias));
    for (const size_t input : lowering.taken()) lowering.node().input(input)->constant()->release();
  }

  bool bind(Binder& b) const override {
    const Array a = b.dense_input(kInput);
    const Array y = b.dense_output();
    b.count_multiplies(y.size() * packed_.depth());
    const bool is_float32 = a.dtype == DType::kFloat32;
    const Place wide_a = is_float32 ? a.place : b.scratch(a.size() * sizeof(float));
    const Place wide_y = is_float32 ? y.place : b.scratch(y.size() * sizeof(float));
    if (!is_float32) emit_conversion(b, a.dtype, a.place, DType::kFloat32, wide_a, a.size());
    b.emit([=, this, rows = a.size() / packed_.depth()](const Frame& f) {
      block_gemm(f.at(wide_a), rows, packed_, bias_.empty() ? nullptr : bias_.data(), f.at(wide_y),
                 f.threads());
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

  PackedBlockMatrix packed_;
  std::vector<float> bias_;
};

std::unique_ptr<Step> lower_block_matmul(Lowering& lowering) {
  const Node& node = lowering.node();
  // Inference gives the output a type only if it has accepted the sizes of the weights.
  if (node.output()->type.dtype == DType::kUndefined || lowering.has_input(BlockQuantisation::kGroups))
    return nullptr;
  for (size_t i = 1; i < lowering.input_count(); ++i) {
    if (lowering.has_input(i) && !node.input(i)->constant()) return nullptr;
  }
  return std::make_unique<BlockMatMul>(lowering);
}

}  // namespace

void add_block_layers_steps(StepTable& table) {
  table.add("MatMulNBits", kMicrosoftDomain, lower_block_matmul);
}

}  // namespace tensorgraft
