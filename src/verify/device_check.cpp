#include "verify/device_check.h"

#include <cmath>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "core/keyed_random.h"
#include "session/devices.h"
#include "tensorgraft/generate.h"
#include "verify/compare_sides.h"
#include "verify/compare_tensors.h"

namespace tensorgraft {
namespace {

using enum Verdict::Kind;

/// Of an element or of a typical one, whichever is larger. Each is some ten roundings of the operands, so
/// that of float32 is too tight for TF32 to pass.
double tolerance_of(const DeviceCase& c) {
  if (c.dtype == DType::kBFloat16 || c.precision == Precision::kBFloat16) return 0x1p-5;
  if (c.dtype == DType::kFloat16 || c.precision != Precision::kFloat32) return 0x1p-8;
  return 0x1p-15;
}

Verdict check_session(const DeviceCase& c, const Sketch& sketch, const SessionOptions& options) {
  const Session reference(sketch.builder().graph(), {.engine = Engine::kReference});
  const Session session(sketch.builder().graph(), options);
  for (const Profile::Step& step : session.profile(sketch.feeds(0)).steps) {
    if (step.device != options.device && !step.type.starts_with('('))
      return {kRanElsewhere, fmt::format("its {} ran on the CPU", step.type)};
  }
  std::vector<Outputs> results;
  for (int run = 1; run <= c.runs; ++run) results.push_back(session.run(sketch.feeds(run)));
  for (int run = 1; run <= c.runs; ++run) {
    const Outputs wanted = reference.run(sketch.feeds(run));
    const Outputs& got = results[run - 1];
    for (size_t i = 0; i < got.size(); ++i) {
      const std::optional<Difference> found =
          mismatch(got[i].first, wanted[i].second, got[i].second, {tolerance_of(c), 0.0, true});
      if (!found) continue;
      return {kDiffers,
              fmt::format("in run {}, {} elements of {} {} are off by up to {:.3g}", run,
                          found->outside_tolerance, found->name, found->candidate_type, found->max_abs)};
    }
  }
  return {};
}

Verdict check_generator(const Sketch& sketch, const SessionOptions& options) {
  const Graph& graph = sketch.builder().graph();
  const Generator reference(graph, std::nullopt, {.session = {.engine = Engine::kReference}});
  // One row passes from the first piece of its cache into the second, and the other stays short.
  std::vector<Tokens> prompts = {Tokens(94), Tokens(3)};
  for (Tokens& prompt : prompts) {
    for (size_t i = 0; i < prompt.size(); ++i)
      prompt[i] = static_cast<int64_t>(keyed_uniform({i}) * static_cast<double>(reference.vocabulary_size()));
  }
  const GenerateOptions few = {.max_new_tokens = 6};
  const auto before = counts_of(options.device);
  const auto got = Generator(graph, std::nullopt, {.session = options}).generate(prompts, few).tokens;
  if (counts_of(options.device) == before) return {kRanElsewhere, "it ran on the CPU"};
  return got == reference.generate(prompts, few).tokens ? Verdict() : Verdict{kDiffers, "its tokens differ"};
}

}  // namespace

Tensor Sketch::Numbers::draw(uint64_t seed, uint64_t stream) const {
  Tensor drawn(DType::kFloat64, shape);
  uint64_t position = 0;
  for (double& number : drawn.data<double>()) {
    number = std::lerp(least, end, keyed_uniform({seed, stream, position++}));
    if (!is_float(dtype)) number = std::floor(number);
  }
  return convert(drawn, dtype);
}

ValueRef Sketch::input_of(Numbers numbers) {
  const std::string name = fmt::format("x{}", inputs_.size());
  const Numbers& kept = inputs_.emplace_back(std::move(numbers));
  return builder_.input(name, kept.dtype, {kept.shape.begin(), kept.shape.end()});
}

ValueRef Sketch::input(const Shape& shape) { return input_of({dtype_, shape, -1, 1}); }

ValueRef Sketch::input(const Shape& shape, DType dtype, int64_t least, int64_t end) {
  return input_of({dtype, shape, static_cast<double>(least), static_cast<double>(end)});
}

ValueRef Sketch::weight(const Shape& shape, double scale) {
  return builder_.constant(Numbers{dtype_, shape, -scale, scale}.draw(UINT64_MAX, weights_++));
}

ValueRef Sketch::weight(const Shape& shape, DType dtype, int64_t least, int64_t end) {
  const Numbers numbers = {dtype, shape, static_cast<double>(least), static_cast<double>(end)};
  return builder_.constant(numbers.draw(UINT64_MAX, weights_++));
}

ValueRef Sketch::node(const std::string& type, const Arguments& inputs, const AttributeMap& attributes,
                      const std::string& domain) const {
  return builder_.node(type, inputs, attributes, 1, domain)[0];
}

void Sketch::output(const ValueRef& value) { builder_.output(fmt::format("y{}", outputs_++), value); }

void Sketch::outputs(size_t count, const std::string& type, const Arguments& inputs,
                     const AttributeMap& attributes, const std::string& domain) {
  for (const ValueRef& result : builder_.node(type, inputs, attributes, count, domain)) output(result);
}

Feeds Sketch::feeds(uint64_t seed) const {
  Feeds feeds;
  for (size_t i = 0; i < inputs_.size(); ++i) feeds[fmt::format("x{}", i)] = inputs_[i].draw(seed, i);
  return feeds;
}

Verdict check_on_device(const DeviceCase& c, const std::string& device) {
  try {
    Sketch sketch(c.dtype);
    c.build(sketch);
    const SessionOptions options = {.precision = c.precision, .device = device};
    return c.generates ? check_generator(sketch, options) : check_session(c, sketch, options);
  } catch (const Error& error) {
    return {kFailed, failure_text(error)};
  }
}

}  // namespace tensorgraft
