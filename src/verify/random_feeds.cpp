#include "verify/random_feeds.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "ir/clone.h"
#include "ops/infer_types.h"
#include "rewrite/inline_functions.h"
#include "verify/input_range.h"

namespace tensorgraft {
namespace {

constexpr int kSequenceLength = 2;

/// SplitMix64. The standard library's distributions differ between its implementations.
class Random {
 public:
  Random(uint64_t seed, std::string_view name) : state_(seed) {
    for (const char letter : name) state_ = next() ^ static_cast<unsigned char>(letter);
  }

  /// In [0, 1).
  double uniform() { return static_cast<double>(next() >> 11) * 0x1p-53; }
  double below(double limit) { return std::floor(uniform() * limit); }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  uint64_t next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
    return mixed ^ mixed >> 31;
  }

  uint64_t state_;
};

double draw(DType dtype, const InputRange& range, Random& random) {
  if (dtype == DType::kBool || range.is_scale) return 1;
  const int bits = bits_of(dtype);
  if (!is_integer(dtype)) return range.must_be_positive ? 0.5 + random.uniform() : random.normal();
  const double limit = std::ldexp(1, is_signed_integer(dtype) ? bits - 1 : bits);
  if (range.index_limit) return random.below(std::min(limit, static_cast<double>(*range.index_limit)));
  // Narrow integers are pixels or quantised numbers. Wide ones are masks, counts and sizes, where 1 is safe.
  if (bits > 16) return 1;
  return is_signed_integer(dtype) ? random.below(2 * limit) - limit : random.below(limit);
}

Tensor random_tensor(DType dtype, const Shape& shape, const InputRange& range, Random& random) {
  Tensor tensor(dtype, shape);
  if (dtype == DType::kString) {
    for (std::string& text : tensor.data<std::string>()) text = fmt::format("{}", random.below(100));
    return tensor;
  }
  // A complex number is drawn as its two parts.
  const bool is_complex = dtype == DType::kComplex64 || dtype == DType::kComplex128;
  const DType part = !is_complex ? dtype : dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  const int64_t count = tensor.size() * (is_complex ? 2 : 1);
  constexpr int64_t kBatch = 4096;
  for (int64_t start = 0; start < count; start += kBatch) {
    Tensor drawn(DType::kFloat64, {std::min(kBatch, count - start)});
    for (double& value : drawn.data<double>()) value = draw(part, range, random);
    Tensor window = Tensor::borrow(part, drawn.shape(), tensor.bytes() + start * size_of(part));
    convert_into(drawn, window);
  }
  return tensor;
}

/// One that the model does not name goes by its input and axis, as in "x[0]".
std::string dimension_name(const Value& input, size_t axis) {
  return input.type.shape->at(axis).symbol_name().value_or(fmt::format("{}[{}]", input.name, axis));
}

/// Settles the shape of each input from what was asked for and from the feeds that were given.
class Sizes {
 public:
  Sizes(const Block& main, const Feeds& given, const std::map<std::string, Shape>& asked) : asked_(asked) {
    for (const auto& [name, shape] : asked) take_request(main, given, name, shape);
    for (const Value* input : main.inputs()) {
      const auto feed = given.find(input->name);
      if (feed != given.end() && feed->second.is_tensor()) learn(*input, feed->second.tensor().shape());
      if (asked.contains(input->name)) learn(*input, asked.at(input->name));
    }
  }

  Shape shape_of(const Value& input, std::vector<std::string>& guessed) {
    if (asked_.contains(input.name)) return asked_.at(input.name);
    if (!input.type.shape) fail("the model gives no shape for input '{}', so one must be given", input.name);
    Shape shape;
    for (const Dim& dim : *input.type.shape) {
      if (dim.is_constant()) {
        shape.push_back(dim.value());
        continue;
      }
      const std::string name = dimension_name(input, shape.size());
      const auto [size, is_new] = by_name_.emplace(name, 1);
      if (is_new) guessed.push_back(name);
      shape.push_back(size->second);
    }
    return shape;
  }

 private:
  void take_request(const Block& main, const Feeds& given, const std::string& name, const Shape& shape) {
    if (given.contains(name)) fail("input '{}' was given both its values and a shape", name);
    bool is_dimension = false;
    std::string inputs;
    for (const Value* input : main.inputs()) {
      if (input->name == name) return;
      if (!input->weight())
        inputs += fmt::format("{}{} {}", inputs.empty() ? "" : ", ", input->name, input->type.text());
      for (int axis = 0; axis < input->type.rank(); ++axis)
        is_dimension |= !(*input->type.shape)[axis].is_constant() && dimension_name(*input, axis) == name;
    }
    if (!is_dimension) {
      fail("the model has no input or dimension named '{}'; {}", name,
           inputs.empty() ? "it needs no inputs" : "its inputs are " + inputs);
    }
    if (shape.size() != 1)
      fail("'{}' is a dimension, so it takes one size and not {}", name, to_string(shape));
    by_name_[name] = shape[0];
  }

  void learn(const Value& input, const Shape& shape) {
    if (input.type.rank() != static_cast<int>(shape.size())) return;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (const auto name = (*input.type.shape)[axis].symbol_name()) by_name_.emplace(*name, shape[axis]);
    }
  }

  const std::map<std::string, Shape>& asked_;
  std::map<std::string, int64_t> by_name_;
};

Datum random_datum(const Value& input, const Shape& shape, uint64_t seed) {
  const DType dtype = input.type.dtype;
  const InputRange range = input_range(input);
  Random random(seed, input.name);
  if (!input.type.is_sequence) return random_tensor(dtype, shape, range, random);
  std::vector<Tensor> elements(kSequenceLength);
  for (Tensor& element : elements) element = random_tensor(dtype, shape, range, random);
  return {std::move(elements), dtype};
}

}  // namespace

RandomFeeds random_feeds(const Graph& graph, const Feeds& given, const RandomFeedOptions& options) {
  Sizes sizes(graph.model().main, given, options.shapes);
  const auto is_wanted = [&](const Value* input) {
    return !given.contains(input->name) && (!input->weight() || options.shapes.contains(input->name));
  };
  RandomFeeds result;
  const Values& inputs = graph.model().main.inputs();
  if (std::none_of(inputs.begin(), inputs.end(), is_wanted)) return result;

  const std::unique_ptr<Model> model = clone(graph.model());
  inline_functions(*model);
  infer_types(model->main);
  for (const Value* input : model->main.inputs()) {
    if (!is_wanted(input)) continue;
    if (input->type.dtype == DType::kUndefined) {
      fail(ErrorKind::kUnsupported, "cannot make up input '{}', which is not declared as a tensor",
           input->name);
    }
    result.feeds[input->name] = random_datum(*input, sizes.shape_of(*input, result.guessed), options.seed);
  }
  return result;
}

}  // namespace tensorgraft
