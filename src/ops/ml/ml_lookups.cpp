// The operators of ai.onnx.ml that look keys up, and those that read or make maps.

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "core/arrays/strided_copy.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/ml/ml_scores.h"
#include "ops/prepared.h"
#include "ops/registry.h"
#include "tensorgraft/maps.h"

namespace tensorgraft {
namespace {

/// Integers that are equal when the numbers are, with all NaNs equal too.
Tensor codes_of(const Tensor& numbers) {
  if (!is_float(numbers.dtype())) return convert(numbers, DType::kInt64);
  const Tensor wide = convert(numbers, DType::kFloat64);
  const std::span<const double> in = wide.data<double>();
  Tensor codes(DType::kInt64, {wide.size()});
  const std::span<int64_t> out = codes.data<int64_t>();
  paced_loop(wide.size(), [&](int64_t i) {
    out[i] = std::isnan(in[i]) ? -1 : in[i] == 0 ? 0 : std::bit_cast<int64_t>(in[i]);
  });
  return codes;
}

/// The last position of each key. It points into the keys if they are strings.
struct Index {
  explicit Index(const Tensor& keys) {
    const auto fill = [](auto& table, auto all) {
      for (int64_t i = 0; i < std::ssize(all); ++i) {
        pace(64);
        table[all[i]] = i;
      }
    };
    keys.dtype() == DType::kString ? fill(words, keys.data<std::string>())
                                   : fill(codes, codes_of(keys).data<int64_t>());
  }

  std::unordered_map<std::string_view, int64_t> words;
  std::unordered_map<int64_t, int64_t> codes;
};

/// The last position of each element of `input` among `keys`, which come from the node's attributes, or -1.
Ints positions_among(const KernelCall& k, const Tensor& keys, const Tensor& input) {
  const auto kind_of = [](DType dtype) {
    return is_float(dtype) ? DType::kFloat64 : is_integer(dtype) ? DType::kInt64 : dtype;
  };
  if (kind_of(keys.dtype()) != kind_of(input.dtype()))
    fail("cannot look up {} among keys of type {}", describe(input), name_of(keys.dtype()));
  const auto index = prepared(
      k, [&] { return Index(keys); }, static_cast<int>(keys.dtype()));
  Ints positions = paced_vector<int64_t>(input.size());
  const auto find = [&](const auto& table, auto wanted) {
    for (size_t i = 0; i < wanted.size(); ++i) {
      pace(32);
      const auto found = table.find(wanted[i]);
      positions[i] = found == table.end() ? -1 : found->second;
    }
  };
  keys.dtype() == DType::kString ? find(index->words, input.data<std::string>())
                                 : find(index->codes, codes_of(input).data<int64_t>());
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
  for (const int64_t position : positions_among(k, mapping.keys, k.input())) {
    copy_element(position < 0 ? fallback : mapping.values, std::max<int64_t>(position, 0), output, at++);
  }
}

Tensor categories(const Call& call) {
  Tensor found = attribute_values(call, {"cats_strings", "cats_int64s"});
  if (!found.defined()) fail(ErrorKind::kInvalidModel, "OneHotEncoder needs cats_strings or cats_int64s");
  return found;
}

void infer_one_hot(Inference& in) {
  in.output() = {DType::kFloat32, in.type(0).shape};
  if (in.output().shape) in.output().shape->push_back(categories(in).size());
}

void one_hot(KernelCall& k) {
  const Tensor keys = categories(k);
  const Ints positions =
      positions_among(k, keys, is_float(k.input().dtype()) ? convert(k.input(), DType::kInt64) : k.input());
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

Tensor keys_to_zip(const Call& call) {
  Tensor keys = attribute_values(call, {"classlabels_strings", "classlabels_int64s"});
  if (!keys.defined())
    fail(ErrorKind::kInvalidModel, "ZipMap needs classlabels_strings or classlabels_int64s");
  return keys;
}

void infer_zipped(Inference& in) {
  in.output().is_sequence = true;
  feature_rows(in);
  if (const int64_t keys = keys_to_zip(in).size(); differ(in.shape(0).back(), keys))
    fail("{} does not have a column for each of {} keys", in.describe(0), keys);
}

void zip(KernelCall& k) {
  const Tensor keys = keys_to_zip(k).clone();
  const int64_t rows = k.input().rank() == 1 ? 1 : k.input().shape()[0];
  k.set_output(0, make_maps({keys, convert(k.input(), DType::kFloat32).reshaped({rows, keys.size()})}));
}

Maps one_map(const KernelCall& k) {
  if (!holds_maps(k.datum(0)) || maps_of(k.datum(0)).is_sequence())
    fail("the input must be a map but is {}", describe(k.datum(0)));
  return maps_of(k.datum(0));
}

Tensor vocabulary(const Call& call) {
  Tensor words = attribute_values(call, {"string_vocabulary", "int64_vocabulary"});
  if (!words.defined())
    fail(ErrorKind::kInvalidModel, "DictVectorizer needs string_vocabulary or int64_vocabulary");
  return words;
}

/// The element type is that of the map's values, which a Type cannot tell.
void infer_dict_vector(Inference& in) { in.output().shape = Dims{1, vocabulary(in).size()}; }

/// A key that is not in the vocabulary is passed over, as in scikit-learn and ONNX Runtime.
void vectorize_dict(KernelCall& k) {
  const Maps map = one_map(k);
  const Tensor words = vocabulary(k);
  Tensor output = Tensor::zeros(map.values.dtype(), {1, words.size()});
  const Ints positions = map.keys.size() > 0 ? positions_among(k, words, map.keys) : Ints();
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (positions[i] >= 0) copy_element(map.values, i, output, positions[i]);
  }
  k.set_output(0, std::move(output));
}

bool is_sparse(const Call& call) { return choice_attribute(call, "map_form", {"DENSE", "SPARSE"}) == 1; }

void infer_cast_map(Inference& in) {
  constexpr DType kTypes[] = {DType::kFloat32, DType::kString, DType::kInt64};
  in.set_output(0, kTypes[choice_attribute(in, "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})],
                {1, is_sparse(in) ? Dim(positive_attribute(in, "max_map")) : Dim::unknown()});
}

void cast_map(KernelCall& k) {
  const Maps map = one_map(k);
  if (map.keys.size() > 0 && map.keys.dtype() != DType::kInt64) fail("the map's keys must be integers");
  const Ints keys = to_vector<int64_t>(map.keys);
  const DType dtype = k.output_type().dtype;
  Tensor values = convert(map.values, dtype);
  // ONNX Runtime writes six decimals, where Cast would write the fewest.
  if (dtype == DType::kString && is_float(map.values.dtype())) {
    int64_t at = 0;
    for (const double x : to_vector<double>(map.values))
      values.data<std::string>()[at++] = fmt::format("{:f}", x);
  }
  Tensor output = Tensor::zeros(dtype, {1, is_sparse(k) ? k.get_int("max_map") : std::ssize(keys)});
  if (is_sparse(k)) {
    if (dtype == DType::kString) std::ranges::fill(output.data<std::string>(), "0");
    for (int64_t i = 0; i < std::ssize(keys); ++i) {
      if (keys[i] < 0 || keys[i] >= output.size())
        fail("key {} is out of range for a max_map of {}", keys[i], output.size());
      copy_element(values, i, output, keys[i]);
    }
  } else {
    Ints order(keys.size());
    std::iota(order.begin(), order.end(), 0);
    std::sort(order.begin(), order.end(), paced([&](int64_t a, int64_t b) { return keys[a] < keys[b]; }));
    for (int64_t i = 0; i < std::ssize(order); ++i) copy_element(values, order[i], output, i);
  }
  k.set_output(0, std::move(output));
}

Op mapper(const char* type, std::initializer_list<const char*> optional) {
  return ml_op(type, optional)
      .attribute("default_int64", -1)
      .attribute("default_string", "_Unused")
      .infer(infer_mapped)
      .reference(map_labels);
}

}  // namespace

void add_ml_lookups(Registry& registry) {
  registry.add(mapper("CategoryMapper", {}).required("cats_strings").required("cats_int64s"));
  registry.add(mapper("LabelEncoder", {"classes_strings"}));
  registry.add(
      mapper("LabelEncoder", {"keys_tensor", "keys_strings", "keys_int64s", "keys_floats", "values_tensor",
                              "values_strings", "values_int64s", "values_floats", "default_tensor"})
          .since(2)
          .attribute("default_float", -0.0));
  registry.add(ml_op("OneHotEncoder", {"cats_strings", "cats_int64s"})
                   .attribute("zeros", 1)
                   .infer(infer_one_hot)
                   .reference(one_hot));
  registry.add(
      ml_op("ZipMap", {"classlabels_strings", "classlabels_int64s"}).infer(infer_zipped).reference(zip));
  registry.add(ml_op("DictVectorizer", {"string_vocabulary", "int64_vocabulary"})
                   .infer(infer_dict_vector)
                   .reference(vectorize_dict));
  registry.add(ml_op("CastMap")
                   .attribute("cast_to", "TO_FLOAT")
                   .attribute("map_form", "DENSE")
                   .attribute("max_map", 1)
                   .infer(infer_cast_map)
                   .reference(cast_map));
}

}  // namespace tensorgraft
