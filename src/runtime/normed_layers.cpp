#include "runtime/normed_layers.h"

#include "kernels/row_math.h"
#include "ops/inference.h"
#include "rewrite/passes.h"
#include "runtime/dense_layer.h"

namespace tensorgraft {
namespace {

enum Operand { kRows, kWeight, kBias, kResidual, kNormScale, kNormBias };

bool is_list(const Value* value, const Dim& size) {
  return value != nullptr && value->constant() && value->type.dtype == DType::kFloat32 &&
         value->type.shape == Dims{size};
}

bool normalises_rows(const Node& node, const Type& x) {
  if (!node.is("LayerNormalization") && !node.is("RMSNormalization")) return false;
  const int64_t axis = Call(node).get_int("axis");
  const Dim& size = x.shape.value().back();
  return (axis == -1 || axis == x.rank() - 1) && node.output(0) != nullptr && node.output(1) == nullptr &&
         node.output(2) == nullptr && is_list(node.input(1), size) &&
         (node.input(2) == nullptr || is_list(node.input(2), size));
}

class NormedStep final : public Step {
 public:
  NormedStep(Lowering& dense, const Node& norm, size_t results)
      : layer_(dense),
        norm_{.epsilon = Call(norm).get_float("epsilon"), .centered = norm.is("LayerNormalization")},
        results_(results) {}

  void infer(Inference& in) const override {
    run_inference(in);
    const Type result = in.output();
    in.outputs().assign(results_, result);
  }

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Rows x = rows_of(b, kRows);
    const Rows residual = rows_of(b, kResidual);
    const Place bias = b.dense_input(kBias).place;
    const Place norm_scale = b.dense_input(kNormScale).place;
    const Place norm_bias = b.dense_input(kNormBias).place;
    const Array normed = b.dense_output(0);
    const Place sums = results_ == 1 ? normed.place : b.dense_output(1).place;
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
  size_t results_;
};

}  // namespace

Node* NormedLayer::norm_after(const Node& dense, const WeightStore& store) {
  if (store.allows_bfloat16() || !dense.is("Dense", kOwnDomain) || dense.output() == nullptr) return nullptr;
  const Value* weight = dense.input(kWeight);
  const Type& result = dense.output()->type;
  if (!weight->constant() || weight->constant()->size() == 0 || weight->type.dtype != DType::kFloat32 ||
      weight->type.rank() != 2 || result.dtype != DType::kFloat32 || result.rank() < 1)
    return nullptr;
  for (const Use& use : dense.output()->uses()) {
    if (use.index == 0 && normalises_rows(*use.node, result)) return use.node;
  }
  return nullptr;
}

std::unique_ptr<Step> NormedLayer::lower(WeightStore& store, const Threads& threads) const {
  prepend_sources(*dense, *norm);
  Lowering lowering(*dense, store, threads);
  return std::make_unique<NormedStep>(lowering, *norm, results().size());
}

Values NormedLayer::operands() const {
  return {dense->input(kRows),     dense->input(kWeight), dense->input(kBias),
          dense->input(kResidual), norm->input(1),        norm->input(2)};
}

Values NormedLayer::results() const {
  if (dense->output()->uses().size() == 1) return {norm->output()};
  return {norm->output(), dense->output()};
}

}  // namespace tensorgraft
