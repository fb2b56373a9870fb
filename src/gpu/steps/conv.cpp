// Conv, FusedConv, ConvInteger and ConvTranspose. Their results lie channels-last.

#include "gpu/lowering.h"
#include "gpu/steps/product.h"
#include "ops/fused/fused_activation.h"

namespace tensorgraft::gpu {
namespace {

/// [images, groups, channels, z, y, x], from an image or from what broadcasts to one.
Array grouped(const Array& array, const Ints& shape, int64_t groups) {
  if (array.dtype == DType::kUndefined) return array;
  const Array whole = {{array.dtype, shape, strides_as(array, shape)}, array.place};
  return with_three_axes(split_axis(whole, 1, groups), shape.size() - 2);
}

/// A grouped image that lies channels-last, or a list for its channels, as [groups, pixels, channels].
Array by_pixels(const Array& image) {
  if (image.dtype == DType::kUndefined) return image;
  const Array pixels = transposed(image, Ints{1, 0, 3, 4, 5, 2});
  return {{image.dtype,
           {image.shape[1], element_count(IntSpan(pixels.shape).subspan(1, 4)), image.shape[2]},
           {image.strides[1], pixels.merged_stride(1, 5).value_or(0), image.strides[2]}},
          image.place};
}

Launch::Walkers positions() {
  return {{"z", position_along(3, 6)}, {"y", position_along(4, 6)}, {"x", position_along(5, 6)}};
}

const Ints& pixel_order() {
  static const Ints order = {0, 3, 4, 5, 1, 2};
  return order;
}

/// Whether each group has so few outputs and inputs that a thread for each output does better than tiles.
bool is_narrow(int64_t groups, const Shape& filters) {
  constexpr int64_t kFewestOutputs = 8;
  constexpr int64_t kDeepest = 1024;
  return groups > 1 && filters[0] / groups < kFewestOutputs &&
         element_count(IntSpan(filters).subspan(1)) <= kDeepest;
}

/// The arrays of `p` are grouped images, and `filters` is [outputs, channels, taps...] with its taps in
/// order.
void emit_depthwise(Binding& b, const Product& p, const Array& filters) {
  const Array& y = p.out;
  const int64_t tap_stride = filters.merged_stride(2, filters.rank()).value_or(0);
  Launch launch("depthwise");
  p.epilogue.describe(launch, y);
  describe_window(launch, *p.window, IntSpan(p.a.strides).last(3));
  launch.reads("a", p.a).reads("b", filters).reads("a_zero", p.a_zero).reads("b_zero", p.b_zero);
  launch.size("channels", p.a.shape[2]).size("a_depth", p.a.strides[2]);
  launch.size("b_tap", tap_stride).size("b_depth", filters.strides[1]);
  Launch::Walkers walkers = positions();
  walkers.insert(walkers.end(), {{"a", {p.a.strides[0], p.a.strides[1], 0, 0, 0, 0}},
                                 {"b", {0, y.shape[2] * filters.strides[0], filters.strides[0], 0, 0, 0}},
                                 {"out", y.strides},
                                 {"bias", p.epilogue.bias.strides},
                                 {"residual", p.epilogue.residual.strides},
                                 {"b_zero", p.b_zero.strides}});
  add_nest(launch, "element", y.shape, pixel_order(), std::move(walkers));
  b->count_multiplies(y.size() * p.depth);
  b.emit_each(launch, y.size());
}

bool reads_each_pixel_once(const Window& w) {
  return element_count(w.kernel) == 1 && element_count(w.strides) == 1 && w.input == w.output &&
         w.pads_begin == Ints(3);
}

void emit_conv(Binding& b, const Operand& weight, const Activation& activation, bool narrow) {
  const Call& call = b.call();
  const bool is_integer = call.node().is("ConvInteger");
  const int64_t groups = call.get_int("group");
  const Ints shape = b->output_shape();
  const Ints order = channels_last(static_cast<int>(shape.size()));
  const Array filters = weight.get(b);
  // With very few channels, reading across them costs less than a copy.
  constexpr int64_t kLeastChannels = 8;
  const Array& given = b->input(0);
  const Array x =
      given.shape[1] >= kLeastChannels && given.strides[1] != 1 ? b->input_in_order(0, order) : given;
  const auto per_channel = [&](size_t input) {
    return grouped(along_axis(b->input(input), 1, shape.size()), shape, groups);
  };

  Product p = {grouped(x, x.shape, groups)};
  p.depth = element_count(IntSpan(filters.shape).subspan(1));
  p.window = with_three_axes(conv_window(call, x.shape, filters.shape));
  p.keeps_weight_wide = weight.is_wide();
  if (is_integer) {
    p.a_zero = b->input(2);
    p.b_zero = per_channel(3);
  } else {
    p.epilogue = {.bias = per_channel(2),
                  .residual = grouped(b->input_in_order(3, order), shape, groups),
                  .activation = activation};
  }
  p.out = grouped(b->narrow_output(0, order), shape, groups);
  if (narrow) return emit_depthwise(b, p, filters);

  for (Array* array : {&p.out, &p.epilogue.bias, &p.epilogue.residual, &p.b_zero}) *array = by_pixels(*array);
  const Ints matrices = {groups, shape[1] / groups, p.depth};
  p.b = {{filters.dtype, matrices, dense_strides(matrices)}, filters.place};
  const Array patches = transposed(p.a, Ints{1, 0, 3, 4, 5, 2});
  if (reads_each_pixel_once(*p.window) && patches.merged_stride(1, 5)) {
    p.a = by_pixels(p.a);
    p.window.reset();
  } else {
    p.a = patches;
  }
  p.emit(b);
}

bool is_supported(const Lowering& l) { return l.rank(1) >= 3 && l.rank(1) <= 5 && l.get_int("group") >= 1; }

Bind lower_conv(Lowering& l) {
  if (!is_supported(l)) return nullptr;
  const Activation activation = l.op().domain == kOwnDomain ? fused_activation(l) : Activation();
  const Type& type = l.node().input(1)->type;
  const bool narrow = type.is_static() && is_narrow(l.get_int("group"), to_ints(*type.shape));
  // Each output's terms lie together for tiles. Otherwise neighbouring threads read neighbouring outputs'.
  Ints order = channels_last(l.rank(1));
  if (narrow) std::rotate(order.begin(), order.begin() + 1, order.end());
  l.multiplies(0);
  return [=, weight = l.weight(1, order)](Binding& b) {
    emit_conv(b, weight, activation, narrow);
    return true;
  };
}

/// Each input pixel times all the taps is one product, which multiplies no zeros. Its results then overlap.
void emit_conv_transpose(Binding& b, const Operand& weight) {
  const Call& call = b.call();
  const int64_t groups = call.get_int("group");
  const Ints shape = b->output_shape();
  const Ints order = channels_last(static_cast<int>(shape.size()));
  const Array filters = weight.get(b);
  const Array given = b->input_in_order(0, order);
  const Array x = grouped(given, given.shape, groups);
  const Window window = with_three_axes(conv_transpose_window(call, given.shape, filters.shape));
  const int64_t outputs = filters.shape[1];
  const int64_t columns = element_count(window.kernel) * outputs;

  Product p = {by_pixels(x)};
  p.depth = x.shape[2];
  p.b = {{filters.dtype, {groups, columns, p.depth}, {p.depth, filters.shape[0], 1}}, filters.place};
  p.out = b.scratch(DType::kFloat32, {groups, p.a.shape[1], columns});
  p.keeps_weight_wide = weight.is_wide();
  p.emit(b);

  const Array bias = grouped(along_axis(b->input(2), 1, shape.size()), shape, groups);
  const Array y = grouped(b->narrow_output(0, order), shape, groups);
  const Ints strides = dense_strides(Ints{x.shape[0], x.shape[3], x.shape[4], x.shape[5], columns});
  Launch launch("overlap");
  launch.reads("a", p.out).reads("bias", bias).writes("out", y).size("a_tap", outputs);
  describe_window(launch, window, IntSpan(strides).subspan(1, 3));
  Launch::Walkers walkers = positions();
  walkers.insert(
      walkers.end(),
      {{"a", {strides[0], p.out.strides[0], 1, 0, 0, 0}}, {"out", y.strides}, {"bias", bias.strides}});
  add_nest(launch, "element", y.shape, pixel_order(), std::move(walkers));
  b.emit_each(launch, y.size());
}

Bind lower_conv_transpose(Lowering& l) {
  if (!is_supported(l)) return nullptr;
  // Taps, outputs, inputs.
  Ints order = channels_last(l.rank(1));
  std::rotate(order.begin(), order.begin() + 1, order.end());
  l.multiplies(0);
  return [weight = l.weight(1, order)](Binding& b) {
    emit_conv_transpose(b, weight);
    return true;
  };
}

}  // namespace

void add_conv_steps(StepTable& table) {
  table.add("Conv", StepTable::kFloats, lower_conv);
  table.add("FusedConv", StepTable::kFloats, lower_conv, kOwnDomain);
  table.add("ConvInteger", StepTable::kNumbers, lower_conv);
  table.add("ConvTranspose", StepTable::kFloats, lower_conv_transpose);
}

}  // namespace tensorgraft::gpu
