#include "cpu/fusions.h"
#include "cpu/matmul/dense_layer.h"
#include "kernels/vector/row_math.h"
#include "ops/fused/group.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

enum Operand { kRows, kWeight, kBias, kResidual, kNormScale, kNormBias };

bool is_list(const Value* value, const Dim& size) {
  return value != nullptr && value->constant() && value->type.dtype == DType::kFloat32 &&
         value->type.shape == Dims{size};
}

bool normalises_rows(const Node& node, const Type& x) {
  const int64_t axis = Call(node).get_int("axis");
  const Dim& size = x.shape.value().back();
  return (axis == -1 || axis == x.rank() - 1) && node.output(0) != nullptr && node.output(1) == nullptr &&
         node.output(2) == nullptr && is_list(node.input(1), size) &&
         (node.input(2) == nullptr || is_list(node.input(2), size));
}

/// Its results are the Dense's, if anything else reads that, and the norm's.
class NormedStep final : public Step {
 public:
  NormedStep(Lowering dense, const Node& norm)
      : layer_(dense),
        norm_{.epsilon = Call(norm).get_float("epsilon"), .centered = norm.is("LayerNormalization")} {}

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Rows x = rows_of(b, kRows);
    const Rows residual = rows_of(b, kResidual);
    const Place bias = b.dense_input(kBias).place;
    const Place norm_scale = b.dense_input(kNormScale).place;
    const Place norm_bias = b.dense_input(kNormBias).place;
    const bool keeps_sums = b.call().output_count() == 2;
    const Array normed = b.dense_output(keeps_sums ? 1 : 0);
    const Place sums = keeps_sums ? b.dense_output(0).place : normed.place;
    const int64_t columns = layer_.weight.columns();
    b.count_multiplies(normed.size() * layer_.weight.depth());
    b.emit([=, this, out = normed.place, rows = normed.size() / columns](const Frame& f) {
      const RowNorm norm = {f.at(norm_scale), f.at(norm_bias), norm_.epsilon, norm_.centered};
      const auto normalise = [&](int64_t first, int64_t last) {
        normalize_rows(norm, f.at(sums) + first * columns, f.at(out) + first * columns, last - first,
                       columns);
      };
      const SiblingProduct product =
          layer_.product(f.at(sums), f.at(bias), f.at(residual.place), residual.stride);
      const RowFinisher finisher = normalise;
      gemm(f.at(x.place), x.stride, rows, {&product, 1}, f.threads(), &finisher);
    });
    return true;
  }

 private:
  DenseLayer layer_;
  RowNorm norm_;
};

}  // namespace

void find_normed_layer(Joining& j) {
  Node& dense = j.root();
  const Value* weight = dense.input(kWeight);
  const Type& result = dense.output()->type;
  if (j.rounds_products || !weight->constant() || weight->constant()->size() == 0 ||
      weight->type.dtype != DType::kFloat32 || result.dtype != DType::kFloat32 || result.rank() < 1)
    return;
  for (const auto& [norm, index, capture] : dense.output()->uses()) {
    if (index != 0 || (!norm->is("LayerNormalization") && !norm->is("RMSNormalization")) ||
        !j.may_join(*norm))
      continue;
    if (!normalises_rows(*norm, result)) {
      j.match.refuse(fmt::format("{} is not a plain norm of the last axis with a constant scale and bias",
                                 norm->label()));
      continue;
    }
    j.members = {&dense, norm};
    j.inputs = {dense.input(kRows),     dense.input(kWeight), dense.input(kBias),
                dense.input(kResidual), norm->input(1),       norm->input(2)};
    return;
  }
}

std::unique_ptr<Step> lower_normed_layer(Lowering& lowering) {
  const std::vector<Node*> members = members_of(lowering.node());
  lowering.take(kWeight);
  return std::make_unique<NormedStep>(lowering.of_member(*members[0]), *members[1]);
}

}  // namespace tensorgraft
