// Imputer and Scaler, which stand ahead of most classical models.

#include <cmath>

#include "cpu/lowering.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

/// A value for each feature of a float32 input, from an attribute that has those or one for all. Otherwise
/// empty.
std::vector<float> per_feature(Binder& b, std::string_view name) {
  if (!b.all_float32() || b.input(0).rank() == 0 || !b.call().has(name)) return {};
  const size_t features = b.input(0).shape.back();
  const std::vector<float>& values = b.call().get_floats(name);
  if (values.size() == 1) return std::vector<float>(features, values[0]);
  return values.size() == features ? values : std::vector<float>();
}

/// `change` is given each element and its feature.
template <class Change>
void emit_by_feature(Binder& b, Change change) {
  const Array x = b.dense_input(0);
  const int64_t features = x.shape.back();
  b.emit([in = x.place, out = b.output_in_order(0, row_major(x.rank()), &x).place, rows = x.size() / features,
          features, change = std::move(change)](const Frame& frame) {
    frame.threads().for_ranges(rows, features, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const float* from = frame.at(in) + row * features;
        float* to = frame.at(out) + row * features;
        for (int64_t i = 0; i < features; ++i) to[i] = change(from[i], i);
      }
    });
  });
}

bool bind_imputer(Binder& b) {
  std::vector<float> values = per_feature(b, "imputed_value_floats");
  if (values.empty()) return false;
  emit_by_feature(b, [values = std::move(values), missing = b.call().get_float("replaced_value_float")](
                         float x, int64_t i) {
    return (std::isnan(missing) ? std::isnan(x) : x == missing) ? values[i] : x;
  });
  return true;
}

bool bind_scaler(Binder& b) {
  std::vector<float> offsets = per_feature(b, "offset");
  std::vector<float> factors = per_feature(b, "scale");
  if (offsets.empty() || factors.empty()) return false;
  emit_by_feature(b, [offsets = std::move(offsets), factors = std::move(factors)](float x, int64_t i) {
    return (x - offsets[i]) * factors[i];
  });
  return true;
}

}  // namespace

void add_features_steps(StepTable& table) {
  table.add<bind_imputer>("Imputer", kMlDomain);
  table.add<bind_scaler>("Scaler", kMlDomain);
}

}  // namespace tensorgraft
