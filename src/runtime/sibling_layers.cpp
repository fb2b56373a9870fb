#include "runtime/sibling_layers.h"

#include <array>

#include "ops/inference.h"
#include "rewrite/passes.h"
#include "runtime/dense_layer.h"

namespace tensorgraft {
namespace {

constexpr size_t kMostSiblings = 4;
/// A result that is made early is held for longer, so a sibling is looked for among the next few nodes only.
constexpr int kFarthest = 32;

bool can_join(const Node& node) {
  if (!node.is("Dense", kOwnDomain) || node.input(3) != nullptr || node.output() == nullptr) return false;
  const auto is_fixed = [](const Value* value) {
    return value->constant() && value->type.dtype == DType::kFloat32 && value->constant()->size() > 0;
  };
  const Type& x = node.input(0)->type;
  return x.is_tensor() && x.dtype == DType::kFloat32 && is_fixed(node.input(1)) &&
         node.input(1)->type.rank() == 2 && (node.input(2) == nullptr || is_fixed(node.input(2)));
}

class SiblingsStep final : public Step {
 public:
  SiblingsStep(const SiblingLayers::Group& group, WeightStore& store, const Threads& threads)
      : nodes_(group) {
    for (const Node* node : group) {
      Lowering lowering(*node, store, threads);
      layers_.emplace_back(lowering);
    }
  }

  void infer(Inference& in) const override {
    const auto nothing_known = [](size_t) { return Tensor(); };
    in.outputs().resize(nodes_.size());
    for (size_t i = 0; i < nodes_.size(); ++i) {
      const std::array<const Type*, 4> types = {in.operands()[0], &nodes_[i]->input(1)->type,
                                                in.operands()[1 + i], nullptr};
      Inference own(Call(*nodes_[i]), std::span(types).first(nodes_[i]->inputs().size()), nothing_known);
      try {
        run_inference(own);
      } catch (...) {
        rethrow_at(*nodes_[i]);
      }
      in.output(i) = std::move(own.output());
    }
  }

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Rows x = rows_of(b, 0);
    const int64_t depth = layers_[0].weight.depth();
    std::array<Place, kMostSiblings> biases;
    std::array<Place, kMostSiblings> results;
    for (size_t i = 0; i < layers_.size(); ++i) {
      biases[i] = b.dense_input(1 + i).place;
      results[i] = b.dense_output(i).place;
      b.count_multiplies(element_count(b.output_shape(i)) * depth);
    }
    b.emit([this, x, biases, results, rows = b.input(0).size() / depth](const Frame& f) {
      std::array<SiblingProduct, kMostSiblings> products{};
      for (size_t i = 0; i < layers_.size(); ++i)
        products[i] = layers_[i].product(f.at(results[i]), f.at(biases[i]));
      gemm(f.at(x.place), x.stride, rows, {products.data(), layers_.size()}, f.threads());
    });
    return true;
  }

 private:
  SiblingLayers::Group nodes_;
  std::vector<DenseLayer> layers_;
};

}  // namespace

SiblingLayers::SiblingLayers(const Block& block, const WeightStore& store) {
  if (store.allows_bfloat16()) return;
  for (Node* first : block.nodes()) {
    if (follows(*first) || !can_join(*first)) continue;
    Group group = {first};
    Node* node = first->next();
    for (int i = 0; i < kFarthest && node != nullptr && group.size() < kMostSiblings;
         ++i, node = node->next()) {
      if (node->input(0) != first->input(0) || follows(*node) || !can_join(*node)) continue;
      group.push_back(node);
      followers_.insert(node);
    }
    if (group.size() > 1) by_first_.emplace(first, std::move(group));
  }
}

const SiblingLayers::Group* SiblingLayers::led_by(const Node& node) const {
  const auto found = by_first_.find(&node);
  return found != by_first_.end() ? &found->second : nullptr;
}

std::unique_ptr<Step> SiblingLayers::lower(const Group& group, WeightStore& store, const Threads& threads) {
  for (size_t i = 1; i < group.size(); ++i) prepend_sources(*group[0], *group[i]);
  return std::make_unique<SiblingsStep>(group, store, threads);
}

Values SiblingLayers::operands_of(const Group& group) {
  Values operands = {group[0]->input(0)};
  for (const Node* node : group) operands.push_back(node->input(2));
  // The weights are read too, which the profiler counts.
  for (const Node* node : group) operands.push_back(node->input(1));
  return operands;
}

Values SiblingLayers::results_of(const Group& group) {
  Values results;
  for (const Node* node : group) results.push_back(node->output());
  return results;
}

}  // namespace tensorgraft
