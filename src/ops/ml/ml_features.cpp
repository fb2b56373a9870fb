// The operators of ai.onnx.ml that prepare features, and its linear models.

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "core/arrays/strided_copy.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/ml/ml_scores.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// The size of the last axis; a scalar is one feature.
int64_t feature_count(const Tensor& tensor) { return tensor.rank() == 0 ? 1 : tensor.shape().back(); }

void copy_element(const Tensor& from, int64_t from_index, Tensor& to, int64_t to_index) {
  pace(8);
  const size_t width = size_of(from.dtype());
  copy_elements(from.dtype(), from.bytes() + from_index * width, to.bytes() + to_index * width, 1);
}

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
  Tensor output = k.allocate();
  for (int64_t row = 0, at = 0; at < output.size(); ++row) {
    for (const int64_t index : indices) copy_element(input, row * features + index, output, at++);
  }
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

void scale(KernelCall& k) {
  const std::vector<double> offsets = to_vector<double>(per_feature(k, "offset"));
  const std::vector<double> factors = to_vector<double>(per_feature(k, "scale"));
  const std::span<const double> in = k.input_as<double>();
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

/// Each element as bytes that are equal when the elements are, with all NaNs equal too.
std::vector<std::string> hashable(const Tensor& tensor) {
  if (tensor.dtype() == DType::kString) return to_vector<std::string>(tensor);
  Tensor wide = convert(tensor, is_float(tensor.dtype()) ? DType::kFloat64 : DType::kInt64).clone();
  if (is_float(tensor.dtype())) {
    for (double& x : wide.data<double>()) x = std::isnan(x) ? NAN : x == 0 ? 0 : x;
  }
  std::vector<std::string> keys = paced_vector<std::string>(wide.size());
  paced_loop(wide.size(),
             [&](int64_t i) { keys[i].assign(reinterpret_cast<const char*>(wide.bytes()) + 8 * i, 8); });
  return keys;
}

/// The last position among `keys` of each element of `input`, or -1.
Ints positions_among(const Tensor& keys, const Tensor& input) {
  if (is_float(keys.dtype()) != is_float(input.dtype()) ||
      is_integer(keys.dtype()) != is_integer(input.dtype())) {
    fail("cannot look up {} among keys of type {}", describe(input), name_of(keys.dtype()));
  }
  std::unordered_map<std::string, int64_t> table;
  int64_t next = 0;
  for (const std::string& key : hashable(keys)) {
    pace(64);
    table[key] = next++;
  }
  Ints positions;
  for (const std::string& key : hashable(input)) {
    pace(32);
    const auto found = table.find(key);
    positions.push_back(found == table.end() ? -1 : found->second);
  }
  return positions;
}

struct Mapping {
  Tensor keys;
  Tensor values;
};

/// CategoryMapper and the first LabelEncoder map strings to integers or back, as the input's type says.
bool is_two_way(const Call& call) { return call.op().type == "CategoryMapper" || call.version() < 2; }

Mapping mapping_of(const Call& call, DType input) {
  Mapping mapping;
  if (is_two_way(call)) {
    mapping = {attribute_values(call, {"cats_strings", "classes_strings"}),
               attribute_values(call, {"cats_int64s"})};
    if (!mapping.values.defined()) {
      mapping.values = Tensor(DType::kInt64, {mapping.keys.size()});
      for (int64_t i = 0; i < mapping.keys.size(); ++i) mapping.values.data<int64_t>()[i] = i;
    }
    if (input != DType::kString) std::swap(mapping.keys, mapping.values);
  } else {
    mapping = {attribute_values(call, {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats"}),
               attribute_values(call, {"values_tensor", "values_strings", "values_int64s", "values_floats"})};
  }
  if (!mapping.keys.defined() || !mapping.values.defined() || mapping.keys.size() != mapping.values.size()) {
    fail(ErrorKind::kInvalidModel, "{} needs as many values as keys but has {} and {}", call.op().type,
         mapping.values.size(), mapping.keys.size());
  }
  return mapping;
}

Tensor default_value(const Call& call, DType dtype) {
  const Tensor value = call.has("default_tensor") ? call.get_tensor("default_tensor")->tensor()
                       : dtype == DType::kString
                           ? Tensor::of<std::string>({}, {call.get_string("default_string")})
                       : is_float(dtype) ? Tensor::of<float>({}, {call.get_float("default_float")})
                                         : Tensor::of<int64_t>({}, {call.get_int("default_int64")});
  if (value.size() != 1) fail("default_tensor must have one element but is {}", describe(value));
  return convert(value, dtype);
}

void infer_mapped(Inference& in) {
  in.output() = {mapping_of(in, in.dtype(0)).values.dtype(), in.type(0).shape};
}

void map_labels(KernelCall& k) {
  const Mapping mapping = mapping_of(k, k.input().dtype());
  const Tensor fallback = default_value(k, mapping.values.dtype());
  Tensor output = k.allocate();
  int64_t at = 0;
  for (const int64_t position : positions_among(mapping.keys, k.input())) {
    copy_element(position < 0 ? fallback : mapping.values, std::max<int64_t>(position, 0), output, at++);
  }
}

Tensor categories(const Call& call) {
  Tensor found = attribute_values(call, {"cats_strings", "cats_int64s"});
  if (!found.defined()) fail(ErrorKind::kInvalidModel, "OneHotEncoder needs cats_strings or cats_int64s");
  return found;
}

void infer_one_hot(Inference& in) {
  infer_floats(in);
  if (in.output().shape) in.output().shape->push_back(categories(in).size());
}

void one_hot(KernelCall& k) {
  const Tensor keys = categories(k);
  const Ints positions =
      positions_among(keys, is_float(k.input().dtype()) ? convert(k.input(), DType::kInt64) : k.input());
  const std::span<float> out = k.output_as<float>();
  std::fill(out.begin(), out.end(), 0);
  for (size_t i = 0; i < positions.size(); ++i) {
    if (positions[i] >= 0) {
      out[i * keys.size() + positions[i]] = 1;
    } else if (!k.get_bool("zeros")) {
      fail("'{}' is not one of the categories", k.input_as<std::string>()[i]);
    }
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
      double sum = intercepts[at % targets];
      for (int64_t i = 0; i < features; ++i) sum += row[i] * coefficients[i];
      scores[at] = sum;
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
  // The specification is silent on a single score, and ONNX Runtime pairs a raw one with its complement.
  classify(k, scores, targets, {.total = post_transform_of(k) == PostTransform::kNone ? 1.0 : 0.0});
}

Op ml(const char* type, std::initializer_list<const char*> optional = {}) {
  Op op(type, kMlDomain);
  for (const char* name : optional) op.optional(name);
  return op;
}

Op mapper(const char* type, std::initializer_list<const char*> optional) {
  return ml(type, optional)
      .attribute("default_int64", -1)
      .attribute("default_string", "_Unused")
      .infer(infer_mapped)
      .reference(map_labels);
}

}  // namespace

void add_ml_features(Registry& registry) {
  registry.add(ml("ArrayFeatureExtractor").inputs(2).infer(infer_extractor).reference(extract_features));
  registry.add(ml("Binarizer").attribute("threshold", 0.0).infer(same_as_input).reference(binarize));
  registry.add(ml("Scaler").required("offset").required("scale").infer(infer_floats).reference(scale));
  registry.add(ml("Normalizer").attribute("norm", "MAX").infer(infer_floats).reference(normalize));
  registry.add(ml("Imputer", {"imputed_value_floats", "imputed_value_int64s"})
                   .attribute("replaced_value_float", 0.0)
                   .attribute("replaced_value_int64", 0)
                   .infer(same_as_input)
                   .reference(impute_any));
  registry.add(mapper("CategoryMapper", {}).required("cats_strings").required("cats_int64s"));
  registry.add(mapper("LabelEncoder", {"classes_strings"}));
  registry.add(
      mapper("LabelEncoder", {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats", "values_tensor",
                              "values_strings", "values_int64s", "values_floats", "default_tensor"})
          .since(2)
          .attribute("default_float", -0.0));
  registry.add(ml("OneHotEncoder", {"cats_strings", "cats_int64s"})
                   .attribute("zeros", 1)
                   .infer(infer_one_hot)
                   .reference(one_hot));
  registry.add(ml("LinearRegressor", {"intercepts", "post_transform"})
                   .required("coefficients")
                   .attribute("targets", 1)
                   .infer(infer_regressor)
                   .reference(regress));
  registry.add(ml("LinearClassifier",
                  {"intercepts", "post_transform", "multi_class", "classlabels_ints", "classlabels_strings"})
                   .outputs(2)
                   .required("coefficients")
                   .infer(infer_classifier)
                   .reference(classify_linearly));
}

}  // namespace tensorgraft
