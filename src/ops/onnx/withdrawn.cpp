// Operators that ONNX has withdrawn or never adopted, and that ONNX Runtime still takes in its domain.

#include <algorithm>

#include "ops/fused/attention_parts.h"
#include "ops/inference.h"
#include "ops/microsoft/microsoft_parts.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

Value* times(Expansion& e, Value* x, std::string_view attribute) {
  return e("Mul", {x, e.scalar(e.get_float(attribute), x)});
}

void expand_affine(Expansion& e) {
  e.set_output(0, e("Add", {times(e, e.input(), "alpha"), e.scalar(e.get_float("beta"), e.input())}));
}

void expand_scale(Expansion& e) { e.set_output(0, times(e, e.input(), "scale")); }

void expand_scaled_tanh(Expansion& e) {
  e.set_output(0, times(e, e("Tanh", {times(e, e.input(), "beta")}), "alpha"));
}

void expand_parametric_softplus(Expansion& e) {
  e.set_output(0, times(e, e("Softplus", {times(e, e.input(), "beta")}), "alpha"));
}

void expand_image_scaler(Expansion& e) {
  const Dim& channels = shape_of_rank(e.input(), 4, "the image")[1];
  Value* y = times(e, e.input(), "scale");
  if (!e.has("bias") || e.get_floats("bias").empty()) return e.set_output(0, y);
  const std::vector<float>& bias = e.get_floats("bias");
  if (differ(channels, std::ssize(bias)))
    fail("the bias has {} numbers for the {} channels of the image", bias.size(), channels.text());
  e.set_output(0, e("Add", {y, e.cast(e.constant(Tensor::of({std::ssize(bias), 1, 1}, bias)), e.dtype(0))}));
}

const Ints& crop_sizes(const Expansion& e, std::string_view name, size_t count) {
  const Ints& sizes = e.get_ints(name);
  if (sizes.size() != count || std::ranges::min(sizes) < 0 || std::ranges::max(sizes) > INT32_MAX)
    fail(ErrorKind::kInvalidModel, "'{}' must hold {} sizes but is {}", name, count,
         to_string(to_dims(sizes)));
  return sizes;
}

/// The border is left, top, right and bottom. With a `scale`, that is the height and width of the result.
void expand_crop(Expansion& e) {
  shape_of_rank(e.input(), 4, "the image");
  const Ints& border = crop_sizes(e, "border", 4);
  Value* sizes = e("Shape", {e.input()}, {{"start", 2}});
  Value* starts = e.ints({border[1], border[0]});
  Value* ends = e.has("scale") ? e("Add", {starts, e.ints(crop_sizes(e, "scale", 2))})
                               : e("Sub", {sizes, e.ints({border[3], border[2]})});
  Value* room = e.has("scale") ? e("Sub", {sizes, ends}) : e("Sub", {ends, starts});
  Value* checked =
      checked_lengths(e, room, e.integer(0), e.integer(INT64_MAX), "the room that the crop leaves");
  ends = e.has("scale") ? e("Sub", {sizes, checked}) : e("Add", {starts, checked});
  e.set_output(0, e("Slice", {e.input(), starts, ends, e.ints({2, 3})}));
}

void expand_dynamic_slice(Expansion& e) {
  e.set_output(0, e("Slice", {e.input(0), e.input(1), e.input(2), e.input(3)}));
}

void expand_mean_variance_normalization(Expansion& e) {
  shape_of_rank(e.input(), 4, "the image");
  const Ints axes = e.get_bool("across_channels") ? Ints{0, 1, 2, 3} : Ints{0, 2, 3};
  e.set_output(0, e.get_bool("normalize_variance")
                      ? e("MeanVarianceNormalization", {e.input()}, {{"axes", axes}})
                      : e("Sub", {e.input(), e("ReduceMean", {e.input(), e.ints(axes)})}));
}

void expand_copy(Expansion& e) { e.set_output(0, e("Identity", {e.input()})); }

void expand_first_reshape(Expansion& e) {
  e.set_output(0, e("Reshape", {e.input(), e.ints(e.get_ints("shape"))}));
}

}  // namespace

void add_withdrawn(Registry& registry) {
  const auto op = [](const char* type) { return Op(type).inputs("x").traits(kWidens); };
  const auto curve = [&](const char* type) {
    return op(type).required("alpha", Op::kFloat).required("beta", Op::kFloat);
  };
  registry.add(op("Affine").attribute("alpha", 1.0).attribute("beta", 0.0).expand(expand_affine));
  registry.add(op("Scale").attribute("scale", 1.0).expand(expand_scale));
  registry.add(curve("ScaledTanh").expand(expand_scaled_tanh));
  registry.add(curve("ParametricSoftplus").expand(expand_parametric_softplus));
  registry.add(
      op("ImageScaler").attribute("scale", 1.0).optional("bias", kFloatList).expand(expand_image_scaler));
  registry.add(
      Op("Crop").inputs("x").required("border", Op::kInts).optional("scale", Op::kInts).expand(expand_crop));
  registry.add(Op("DynamicSlice").inputs("data starts ends axes?").expand(expand_dynamic_slice));
  registry.add(Op("MeanVarianceNormalization")
                   .attribute("across_channels", 0)
                   .attribute("normalize_variance", 1)
                   .expand(expand_mean_variance_normalization));
  registry.add(Op("Reshape").required("shape").expand(expand_first_reshape));
  for (const char* type : {"MemcpyFromHost", "MemcpyToHost"})
    registry.add(Op(type).inputs("x").expand(expand_copy));
}

}  // namespace tensorgraft
