// Imputer, Scaler, Normalizer and ArrayFeatureExtractor, which stand ahead of most classical models.

#include <cmath>

#include "cpu/lowering.h"
#include "kernels/vector/feature_math.h"
#include "kernels/vector/vector_math.h"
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

/// Only for the long rows that TF-IDF makes.
bool bind_normalizer(Binder& b) {
  if (!b.all_float32() || b.input(0).rank() == 0 || b.input(0).shape.back() < 32 ||
      b.call().get_string("norm") != "L2")
    return false;
  const Array x = b.dense_input(0);
  const int64_t features = x.shape.back();
  b.emit([in = x.place, out = b.output_in_order(0, row_major(x.rank()), &x).place, rows = x.size() / features,
          features](const Frame& frame) {
    frame.threads().for_ranges(rows, features, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const float* from = frame.at(in) + row * features;
        float* to = frame.at(out) + row * features;
        const double size = std::sqrt(wide_dot(from, from, features));
        const float factor = size == 0 ? 1 : static_cast<float>(1 / size);
        if (std::isnormal(factor)) {
          combine(Arithmetic::kMul, {from}, {&factor, true}, to, features);
        } else {
          for (int64_t i = 0; i < features; ++i) to[i] = static_cast<float>(from[i] / size);
        }
      }
    });
  });
  return true;
}

bool bind_extractor(Binder& b) {
  if (b.input(0).dtype != DType::kFloat32 || b.input(1).dtype != DType::kInt64 || b.input(0).size() == 0)
    return false;
  const Array x = b.dense_input(0);
  const Array indices = b.dense_input(1);
  b.emit([in = x.place, at = indices.place, out = b.dense_output().place, features = x.shape.back(),
          rows = x.size() / x.shape.back(), count = indices.size()](const Frame& frame) {
    const std::span<const int64_t> columns(frame.at<int64_t>(at), count);
    for (const int64_t column : columns) {
      if (column < 0 || column >= features)
        fail("index {} is out of range for {} features", column, features);
    }
    frame.threads().for_ranges(rows, count, [&](int64_t begin, int64_t end) {
      const float* from = frame.at(in) + begin * features;
      for (float* to = frame.at(out) + begin * count; begin < end; ++begin, from += features) {
        for (const int64_t column : columns) *to++ = from[column];
      }
    });
  });
  return true;
}

}  // namespace

void add_features_steps(StepTable& table) {
  table.add<bind_extractor>("ArrayFeatureExtractor", kMlDomain);
  table.add<bind_normalizer>("Normalizer", kMlDomain);
  table.add<bind_imputer>("Imputer", kMlDomain);
  table.add<bind_scaler>("Scaler", kMlDomain);
}

}  // namespace tensorgraft
