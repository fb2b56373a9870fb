// The operators of ai.onnx.ml that prepare features, and its linear models.

#include <algorithm>
#include <cmath>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/ml/ml_scores.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// The size of the last axis; a scalar is one feature.
int64_t feature_count(const Tensor& tensor) { return tensor.rank() == 0 ? 1 : tensor.shape().back(); }

void infer_floats(Inference& in) { in.output() = {DType::kFloat32, in.type(0).shape}; }

void infer_extractor(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_integers(in, 1, "Y");
  Dims shape = shape_of_least_rank(in, 0, 1);
  if (shape.size() == 1) shape.insert(shape.begin(), 1);
  shape.back() = product(in.shape(1));
  in.output().shape = std::move(shape);
}

void extract_features(KernelCall& k) {
  const Tensor& input = k.input();
  const int64_t features = feature_count(input);
  const std::span<const int64_t> indices = k.input_as<int64_t>(1);
  for (const int64_t index : indices) {
    if (index < 0 || index >= features) fail("index {} is out of range for {} features", index, features);
  }
  take_blocks(input, input.size() / std::max<int64_t>(features, 1), indices, 1, k.allocate(), k.threads());
}

void binarize(KernelCall& k) {
  const double threshold = k.get_float("threshold");
  const std::span<const double> in = k.input_as<double>();
  const std::span<float> out = k.output_as<float>();
  paced_loop(std::ssize(in), [&](int64_t i) { out[i] = in[i] > threshold ? 1 : 0; });
}

/// An attribute with one value, or one for each feature.
Tensor per_feature(const KernelCall& k, std::string_view name) {
  Tensor values = attribute_values(k, {name});
  if (values.size() != 1 && (values.size() != feature_count(k.input()) || !values.defined())) {
    fail("'{}' must have one value or one for each feature of {} but has {}", name, describe(k.input()),
         values.size());
  }
  return values;
}

/// Float32 is rounded after each operation, as in training: a tree's threshold may lie within that rounding.
template <class T>
void scale_as(KernelCall& k) {
  const std::vector<T> offsets = to_vector<T>(per_feature(k, "offset"));
  const std::vector<T> factors = to_vector<T>(per_feature(k, "scale"));
  const std::span<const T> in = k.input_as<T>();
  const std::span<float> out = k.output_as<float>();
  const size_t features = feature_count(k.input());
  for (size_t row = 0; row < in.size(); row += features) {
    pace(static_cast<int64_t>(features));
    for (size_t i = 0; i < features; ++i) {
      out[row + i] = static_cast<float>((in[row + i] - offsets[std::min(i, offsets.size() - 1)]) *
                                        factors[std::min(i, factors.size() - 1)]);
    }
  }
}

void scale(KernelCall& k) { k.input().dtype() == DType::kFloat64 ? scale_as<double>(k) : scale_as<float>(k); }

void normalize(KernelCall& k) {
  enum Norm { kMax, kL1, kL2 };
  const int norm = choice_attribute(k, "norm", {"MAX", "L1", "L2"});
  const std::span<const double> in = k.input_as<double>();
  const std::span<float> out = k.output_as<float>();
  const size_t features = feature_count(k.input());
  for (size_t row = 0; row < in.size(); row += features) {
    pace(4 * static_cast<int64_t>(features));
    double size = norm == kMax ? in[row] : 0;
    for (const double x : in.subspan(row, features)) {
      size = norm == kMax ? std::max(size, x) : size + (norm == kL1 ? std::abs(x) : x * x);
    }
    if (norm == kL2) size = std::sqrt(size);
    for (size_t i = row; i < row + features; ++i)
      out[i] = static_cast<float>(size == 0 ? in[i] : in[i] / size);
  }
}

template <class T>
void impute(KernelCall& k, T missing, std::string_view values_name) {
  const std::vector<T> values = to_vector<T>(per_feature(k, values_name));
  const std::span<const T> in = k.input_as<T>();
  const std::span<T> out = k.output_as<T>();
  for (size_t i = 0; i < in.size(); ++i) {
    pace(8);
    const bool is_missing = in[i] == missing || (std::isnan(in[i]) && std::isnan(missing));
    out[i] = is_missing ? values[i % values.size()] : in[i];
  }
}

void impute_any(KernelCall& k) {
  is_float(k.input().dtype()) ? impute<double>(k, k.get_float("replaced_value_float"), "imputed_value_floats")
                              : impute<int64_t>(k, k.get_int("replaced_value_int64"), "imputed_value_int64s");
}

void infer_vectorized(Inference& in) {
  in.output().dtype = DType::kFloat32;
  const Ints& widths = in.get_ints("inputdimensions");
  if (widths.size() != in.input_count())
    fail("inputdimensions has {} sizes for {} inputs", widths.size(), in.input_count());
  const auto rows_of = [&](size_t i) { return in.rank(i) < 2 ? Dim(1) : in.shape(i)[0]; };
  Dim total = 0;
  for (size_t i = 0; i < widths.size(); ++i) {
    if (widths[i] < 0 || widths[i] > INT32_MAX) fail("an input cannot have {} features", widths[i]);
    if (differ(rows_of(i), rows_of(0)))
      fail("the inputs must have as many rows each but are {} and {}", in.describe(0), in.describe(i));
    total = total + widths[i];
  }
  in.output().shape = Dims{rows_of(0), total};
}

/// An input that is wider than it is said to be is cut, and a narrower one is followed by zeros.
void vectorize(KernelCall& k) {
  const Shape shape = k.output_shape();
  const std::span<float> out = k.output_as<float>();
  if (out.empty()) return;
  paced_loop(std::ssize(out), [&](int64_t i) { out[i] = 0; });
  int64_t first = 0;
  for (size_t i = 0; i < k.input_count(); ++i) {
    const std::span<const float> in = k.input_as<float>(i);
    const int64_t given = std::ssize(in) / shape[0];
    const int64_t width = k.get_ints("inputdimensions")[i];
    for (int64_t row = 0; row < shape[0]; ++row) {
      pace(8 + width);
      std::copy_n(in.data() + row * given, std::min(given, width), out.data() + row * shape[1] + first);
    }
    first += width;
  }
}

/// Writes `targets` weighted sums for each row of features.
void linear_scores(KernelCall& k, int64_t targets, std::span<double> scores) {
  const int64_t features = feature_count(k.input());
  const std::vector<float>& weights = k.get_floats("coefficients");
  const std::vector<float> intercepts =
      k.has("intercepts") ? k.get_floats("intercepts") : std::vector<float>(targets);
  if (std::ssize(weights) != element_count(Ints{targets, features}) || std::ssize(intercepts) != targets) {
    fail("{} coefficients and {} intercepts do not fit {} features and {} scores", weights.size(),
         intercepts.size(), features, targets);
  }
  const double* in = k.input_as<double>().data();
  k.threads().for_ranges(std::ssize(scores), 2 * features, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const double* row = in + at / targets * features;
      const float* coefficients = weights.data() + at % targets * features;
      scores[at] =
          intercepts[at % targets] + sum_of(features, [&](int64_t i) { return row[i] * coefficients[i]; });
    }
  });
}

void infer_regressor(Inference& in) {
  in.output().dtype = DType::kFloat32;
  in.output().shape = Dims{feature_rows(in), positive_attribute(in, "targets")};
}

void regress(KernelCall& k) {
  const int64_t targets = k.get_int("targets");
  const PostTransform transform = post_transform_of(k);
  const std::span<double> scores = k.output_as<double>();
  linear_scores(k, targets, scores);
  for (size_t at = 0; at < scores.size(); at += targets)
    transform_scores(transform, scores.subspan(at, targets));
}

void classify_linearly(KernelCall& k) {
  const int64_t targets =
      std::ssize(k.get_floats("coefficients")) / std::max<int64_t>(feature_count(k.input()), 1);
  std::vector<double> scores(k.output_shape()[0] * targets);
  linear_scores(k, targets, scores);
  classify(k, scores, targets, single_linear_score(post_transform_of(k)));
}

}  // namespace

void add_ml_features(Registry& registry) {
  registry.add(ml_op("ArrayFeatureExtractor").inputs(2).infer(infer_extractor).reference(extract_features));
  registry.add(ml_op("Binarizer").attribute("threshold", 0.0).infer(same_as_input).reference(binarize));
  registry.add(ml_op("Scaler").required("offset").required("scale").infer(infer_floats).reference(scale));
  registry.add(ml_op("Normalizer").attribute("norm", "MAX").infer(infer_floats).reference(normalize));
  registry.add(ml_op("Imputer", {"imputed_value_floats", "imputed_value_int64s"})
                   .attribute("replaced_value_float", 0.0)
                   .attribute("replaced_value_int64", 0)
                   .infer(same_as_input)
                   .reference(impute_any));
  registry.add(ml_op("FeatureVectorizer")
                   .inputs(1, Op::kAny)
                   .required("inputdimensions")
                   .infer(infer_vectorized)
                   .reference(vectorize));
  registry.add(ml_op("LinearRegressor", {"intercepts", "post_transform"})
                   .required("coefficients")
                   .attribute("targets", 1)
                   .infer(infer_regressor)
                   .reference(regress));
  registry.add(ml_op("LinearClassifier", {"intercepts", "post_transform", "multi_class", "classlabels_ints",
                                          "classlabels_strings"})
                   .outputs(2)
                   .required("coefficients")
                   .infer(infer_classifier)
                   .reference(classify_linearly));
}

}  // namespace tensorgraft
