#include "cpu/ml/numbered_classes.h"

#include <numeric>

#include "ops/ml/ml_scores.h"

namespace tensorgraft {

Rule numbered_classes() {
  return {"numbered_classes",
          pattern::op("TreeEnsembleClassifier", {}, kMlDomain) |
              pattern::op("LinearClassifier", {}, kMlDomain) | pattern::op("SVMClassifier", {}, kMlDomain),
          [](Match& m, Emitter& e) -> Replacement {
            const Node& node = m.root();
            const Tensor names = class_labels(Call(node));
            if (names.dtype() != DType::kString) return nullptr;
            Ints numbers(names.size());
            std::iota(numbers.begin(), numbers.end(), 0);
            Attributes attributes = node.attributes;
            std::erase_if(attributes,
                          [](const Attribute& each) { return each.name.starts_with("classlabels_"); });
            attributes.push_back(
                {node.op.type == "TreeEnsembleClassifier" ? "classlabels_int64s" : "classlabels_ints",
                 std::move(numbers)});
            const Node* numbered = e.add(node.op, node.inputs(), 2, std::move(attributes));
            return Values{e("Gather", {e.constant(names.clone()), numbered->output(0)}), numbered->output(1)};
          }};
}

}  // namespace tensorgraft
