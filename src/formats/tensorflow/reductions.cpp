// Operators that work along axes.

#include <cmath>

#include "core/arrays/dtypes.h"
#include "formats/tensorflow/layout.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft::tensorflow {
namespace {

constexpr std::pair<const char*, const char*> kReductions[] = {{"All", "ReduceMin"},   {"Any", "ReduceMax"},
                                                               {"Max", "ReduceMax"},   {"Min", "ReduceMin"},
                                                               {"Prod", "ReduceProd"}, {"Sum", "ReduceSum"}};

Value* reduce(Translation& t, std::string_view type) {
  Value* axes = t.as_list(t.input(1));
  if (const std::optional<Ints> known = ints_of(axes); known && known->empty()) return t.input();
  Attributes attributes = {{"keepdims", t.node().get_bool("keep_dims")}};
  if (!axes->constant()) attributes.emplace_back("noop_with_empty_axes", 1);
  return t(type, {t.input(), axes}, std::move(attributes));
}

/// A mean over all of an image's pixels is a pooling, and keeps the layout.
Results mean(Translation& t) {
  const Untransposed moved(t, {t.input()});
  const std::optional<Ints> axes = ints_of(t.input(1));
  if (!moved.is_moved() || !axes || t.input()->type.dtype != DType::kFloat32) return reduce(t, "ReduceMean");
  const std::vector<bool> reduced = axis_mask(*axes, rank_of(t.input()));
  if (reduced.front() || reduced.back() || axes->size() + 2 != reduced.size()) return reduce(t, "ReduceMean");
  Value* pooled = t("GlobalAveragePool", moved.operands());
  return t.node().get_bool("keep_dims") ? moved.restore(pooled) : t("Flatten", {pooled});
}

Results arg_extreme(Translation& t) {
  Value* x = t.input();
  if (is_float(x->type.dtype)) {
    // In TensorFlow a NaN never wins.
    x = t("Where", {t("IsNaN", {x}), t.scalar(t.node().op == "ArgMax" ? -HUGE_VAL : HUGE_VAL, x), x});
  }
  Value* indices = t(t.node().op, {x}, {{"axis", t.known_int(1)}, {"keepdims", 0}});
  return t.cast(indices, t.node().get_type("output_type", DType::kInt64));
}

Results cumsum(Translation& t) {
  return t("CumSum", t.inputs(),
           {{"exclusive", t.node().get_bool("exclusive")}, {"reverse", t.node().get_bool("reverse")}});
}

Results top_k(Translation& t) {
  const Values best = t.multiple("TopK", {t.input(), t.as_list(t.input(1))}, 2);
  return Values{best[0], t.cast(best[1], t.node().get_type("index_type", DType::kInt32))};
}

}  // namespace

void add_reductions(Translators& translators) {
  for (const auto& [name, type] : kReductions) {
    translators[name] = [type = type](Translation& t) { return reduce(t, type); };
  }
  translators["Mean"] = mean;
  for (const char* name : {"ArgMax", "ArgMin"}) translators[name] = arg_extreme;
  for (const char* name : {"Softmax", "LogSoftmax"}) {
    translators[name] = [](Translation& t) { return t(t.node().op, t.inputs()); };
  }
  translators["Cumsum"] = cumsum;
  translators["TopKV2"] = top_k;
}

}  // namespace tensorgraft::tensorflow
