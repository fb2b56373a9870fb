#include "cpu/blocks/block_weight.h"

#include "core/arrays/convert.h"
#include "ops/onnx/quantised/block_quantisation.h"

namespace tensorgraft {

using enum BlockQuantisation::Input;

bool BlockWeight::is_fixed(const Node& node) {
  // Inference gives the output a type only if it has accepted the sizes of the weights.
  if (!node.is("MatMulNBits", kMicrosoftDomain) || node.output() == nullptr ||
      node.output()->type.dtype == DType::kUndefined || node.input(kGroups) != nullptr)
    return false;
  for (size_t i = kCodes; i < node.inputs().size(); ++i) {
    if (node.input(i) != nullptr && !node.input(i)->constant()) return false;
  }
  return true;
}

BlockWeight::BlockWeight(const Node& node) : node_(&node) {
  const BlockQuantisation format((Call(node)));
  scales_ = convert(node.input(kScales)->constant()->tensor(), DType::kFloat32);
  if (const Value* zeros = node.input(kZeroPoints))
    zero_points_ = format.zero_points(zeros->constant()->tensor());
  if (const Value* bias = node.input(kBias)) set_bias(*bias->constant());
  matrix_ = {format.depth,
             format.columns,
             static_cast<int>(format.bits),
             format.block_size,
             reinterpret_cast<const uint8_t*>(node.input(kCodes)->constant()->unaligned_bytes()),
             scales_.data<float>().data(),
             zero_points_.defined() ? zero_points_.data<float>().data() : nullptr};
}

BlockWeight::~BlockWeight() {
  for (size_t i = kCodes; i < node_->inputs().size(); ++i) {
    if (node_->input(i) != nullptr) node_->input(i)->constant()->release();
  }
}

void BlockWeight::set_bias(const Weight& bias) { bias_ = to_vector<float>(bias.tensor()); }

bool BlockWeight::rounds_input() const {
  constexpr int64_t kInt8Level = 4;
  return Call(*node_).get_int("accuracy_level") == kInt8Level && CodeMatrix::suits(matrix_);
}

CodeMatrix BlockWeight::pack_codes(const Lowering& lowering) const {
  const auto reserve = [&](size_t bytes) { return lowering.store().reserve(bytes, lowering.threads()); };
  return {matrix_, bias_.empty() ? nullptr : bias_.data(), reserve, lowering.threads()};
}

}  // namespace tensorgraft
