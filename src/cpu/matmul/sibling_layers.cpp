#include <array>

#include "cpu/fusions.h"
#include "cpu/matmul/dense_layer.h"
#include "ops/fused/group.h"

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

/// It reads the shared value, and then each layer's bias and weight.
class SiblingsStep final : public Step {
 public:
  explicit SiblingsStep(Lowering& group) {
    for (const Node* member : members_of(group.node())) {
      Lowering lowering = group.of_member(*member);
      layers_.emplace_back(lowering);
      group.take(2 * layers_.size());
    }
  }

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Rows x = rows_of(b, 0);
    const int64_t depth = layers_[0].weight.depth();
    std::array<Place, kMostSiblings> biases;
    std::array<Place, kMostSiblings> results;
    for (size_t i = 0; i < layers_.size(); ++i) {
      biases[i] = b.dense_input(1 + 2 * i).place;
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
  std::vector<DenseLayer> layers_;
};

}  // namespace

void find_sibling_layers(Joining& j) {
  Node& first = j.root();
  if (j.rounds_products || !can_join(first) || first.input(0)->uses().size() == 1) return;
  j.inputs = {first.input(0)};
  Node* node = &first;
  for (int i = 0; i <= kFarthest && node != nullptr && j.members.size() < kMostSiblings;
       ++i, node = node->next()) {
    if (node->input(0) != first.input(0) || !node->is("Dense", kOwnDomain) || !j.may_join(*node)) continue;
    if (!can_join(*node)) {
      j.match.refuse(fmt::format("{} has a residual, a gate or a bias that is not constant", node->label()));
      continue;
    }
    j.members.push_back(node);
    j.inputs.insert(j.inputs.end(), {node->input(2), node->input(1)});
  }
}

std::unique_ptr<Step> lower_sibling_layers(Lowering& lowering) {
  return std::make_unique<SiblingsStep>(lowering);
}

}  // namespace tensorgraft
