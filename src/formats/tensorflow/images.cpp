// Convolution, pooling, batch normalisation and resizing.

#include <algorithm>

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "formats/tensorflow/layout.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft::tensorflow {
namespace {

/// A node's `data_format`.
class Format {
 public:
  /// `fallback` is the operator's default, and gives the rank unless the node says another.
  Format(Translation& t, std::string_view fallback) : t_(t) {
    const std::string_view text = t.node().get_string("data_format", fallback);
    is_last_ = text == "NHWC" || text == "NDHWC";
    if (!is_last_ && text != "NCHW" && text != "NCDHW") {
      fail(ErrorKind::kUnsupported, "the data format {} is not supported", text);
    }
    rank_ = static_cast<int>(text.size());
  }

  int rank() const { return rank_; }
  int pixel_axes() const { return rank_ - 2; }
  /// Where the node's own lists have a pixel axis.
  int position(int pixel_axis) const { return pixel_axis + (is_last_ ? 1 : 2); }

  Value* enter(Value* x) const {
    return t_.transpose(x, is_last_ ? to_channels_first(rank_) : first_axes(rank_));
  }
  Value* leave(Value* y) const { return is_last_ ? t_.transpose(y, to_channels_last(rank_)) : y; }

  /// The pixel axes' entries of a list that has `width` for each axis. The others must be `neutral`, which
  /// is also the least that any may be, and all that a missing list holds.
  Ints per_pixel_axis(std::string_view name, int64_t neutral = 1, size_t width = 1) const {
    const Ints given = t_.node().get_ints(name);
    if (given.empty()) return Ints(pixel_axes() * width, neutral);
    const auto is_bad = [&](int64_t entry) { return entry < neutral || entry > INT32_MAX; };
    if (given.size() != rank_ * width || std::any_of(given.begin(), given.end(), is_bad)) {
      fail("{} must be {} numbers from {} to {}, not {}", name, rank_ * width, neutral, INT32_MAX,
           to_string(given));
    }
    const auto first = given.begin() + position(0) * width;
    const auto last = first + pixel_axes() * width;
    const auto acts = [&](int64_t entry) { return entry != neutral; };
    if (std::any_of(given.begin(), first, acts) || std::any_of(last, given.end(), acts)) {
      fail(ErrorKind::kUnsupported, "{} {} is not supported, as it acts on the batch or the channels", name,
           to_string(given));
    }
    return {first, last};
  }

 private:
  Translation& t_;
  int rank_;
  bool is_last_;
};

/// How a kernel moves over an image.
struct Window {
  Window(Translation& t, const Format& format, Dims kernel)
      : strides(format.per_pixel_axis("strides")),
        dilations(format.per_pixel_axis("dilations")),
        extents(std::move(kernel)),
        pads(2 * strides.size()) {
    for (size_t i = 0; i < extents.size(); ++i) extents[i] = (extents[i] - 1) * dilations[i] + 1;
    const std::string_view padding = t.node().get_string("padding");
    is_same = padding == "SAME";
    if (padding == "EXPLICIT") {
      const Ints pairs = format.per_pixel_axis("explicit_paddings", 0, 2);
      for (size_t i = 0; i < pairs.size(); ++i) pads[i % 2 * strides.size() + i / 2] = pairs[i];
    } else if (!is_same && padding != "VALID") {
      fail("the padding must be SAME, VALID or EXPLICIT, not '{}'", padding);
    }
  }

  /// SAME is spelt out unless it depends on a dynamic size, as rewrites and other runtimes do more with that.
  Attribute padding_for(const Value* x) const {
    Ints amounts = pads;
    for (size_t i = 0; is_same && i < strides.size(); ++i) {
      const Dim size = x->type.shape ? shape_of(x)[i + 2] : Dim::unknown();
      Dim total = extents[i] - 1;
      if (strides[i] > 1 && total != 0)
        total = (ceil_div(size, strides[i]) - 1) * strides[i] + extents[i] - size;
      if (!total.is_constant()) return {"auto_pad", std::string("SAME_UPPER")};
      const int64_t needed = std::max<int64_t>(total.value(), 0);
      amounts[i] = needed / 2;
      amounts[strides.size() + i] = needed - needed / 2;
    }
    return {"pads", std::move(amounts)};
  }

  /// Drops the pixels past the last window, if the padding is left to SAME_UPPER. With a stride that is
  /// longer than the kernel they would make that padding negative, which some runtimes do not take as zero.
  Value* trim(Translation& t, Value* x, const Attribute& padding) const {
    for (size_t i = 0; padding.name == "auto_pad" && i < strides.size(); ++i) {
      const int64_t gap = strides[i] - extents[i].value();
      if (gap <= 0) continue;
      Value* axis = t.ints({static_cast<int64_t>(i) + 2});
      Value* stride = t.integer(strides[i]);
      Value* size = t("Gather", {t("Shape", {x}), axis});
      Value* windows = t("Div", {t("Add", {size, t.integer(strides[i] - 1)}), stride});
      x = t("Slice", {x, t.ints({0}), t("Sub", {t("Mul", {windows, stride}), t.integer(gap)}), axis});
    }
    return x;
  }

  Ints strides;
  Ints dilations;
  Dims extents;  ///< The kernel's sizes with its dilations.
  Ints pads;
  bool is_same;
};

/// From [pixels..., in, out] to [out, in, pixels...].
Value* filters_first(Translation& t, Value* filters, int rank) {
  Ints order = first_axes(rank - 2);
  order.insert(order.begin(), {rank - 1, rank - 2});
  return t.transpose(filters, order);
}

Dims kernel_of(const Value* filters) { return {shape_of(filters).begin() + 2, shape_of(filters).end()}; }

Value* conv(Translation& t, const Format& format, Value* x, Value* filters, int64_t groups) {
  const Window window(t, format, kernel_of(filters));
  const Attribute padding = window.padding_for(x);
  return t("Conv", {window.trim(t, x, padding), filters},
           {{"strides", window.strides}, {"dilations", window.dilations}, {"group", groups}, padding});
}

/// For channels that only a run knows, where ONNX wants the count of groups beforehand. Each group becomes an
/// image of its own and meets all the filters, and each filter's result is then taken from its own group.
Value* conv_in_any_groups(Translation& t, const Format& format, Value* x, Value* filters) {
  const auto sizes = [&](Value* of, int start, int end) {
    return t("Shape", {of}, {{"start", start}, {"end", end}});
  };
  Value* batch = sizes(x, 0, 1);
  Value* outputs = sizes(filters, 0, 1);
  Value* inputs = sizes(filters, 1, 2);
  Value* groups = t("Div", {sizes(x, 1, 2), inputs});
  Value* apart = t.reshape(x, t.concat({t("Mul", {batch, groups}), inputs, sizes(x, 2, format.rank())}));
  Value* y = conv(t, format, apart, filters, 1);
  y = t.reshape(y, t.concat({batch, t("Mul", {groups, outputs}), sizes(y, 2, format.rank())}));
  Value* filter = t("Range", {t.integer(0), t("Squeeze", {outputs}), t.integer(1)});
  Value* group = t("Div", {filter, t("Div", {outputs, groups})});
  return t("Gather", {y, t("Add", {t("Mul", {group, outputs}), filter})}, {{"axis", 1}});
}

Value* convolve(Translation& t, const Format& format, Value* given_filters, std::optional<int64_t> groups) {
  Value* x = format.enter(t.input());
  Value* filters = filters_first(t, given_filters, format.rank());
  if (!groups) {
    // Filters that are narrower than the image make groups.
    const Dim channels = x->type.shape ? shape_of(x)[1] : Dim::unknown();
    const Dim& width = shape_of(filters)[1];
    const std::optional<Dim> ratio = width != 0 ? exact_div(channels, width) : Dim(1);
    if (ratio && ratio->is_constant()) {
      groups = ratio->value();
    } else if (!channels.is_constant() || !width.is_constant()) {
      return format.leave(conv_in_any_groups(t, format, x, filters));
    }
  }
  return format.leave(conv(t, format, x, filters, groups.value_or(1)));
}

Results depthwise(Translation& t) {
  const Ints shape = to_ints(shape_of(t.input(1)));
  if (shape.size() != 4) fail("the filters must have rank 4 but are {}", t.input(1)->type.text());
  Value* filters = t.reshape(t.input(1), t.ints({shape[0], shape[1], 1, -1}));
  return convolve(t, Format(t, "NHWC"), filters, shape[2]);
}

/// The node gives the result's sizes, and the padding is what it takes to reach them.
Results transposed_convolution(Translation& t) {
  const Format format(t, "NHWC");
  Value* x = format.enter(t.input(2));
  Value* filters = filters_first(t, t.input(1), format.rank());
  const std::optional<Dims> sizes = contents_of(t.input(0));
  if (!sizes) throw Undetermined();
  const int count = format.pixel_axes();
  const bool has_only_pixels = sizes->size() == count;
  if (!has_only_pixels && sizes->size() != format.rank())
    fail("the sizes {} must be {} or {} numbers", to_string(*sizes), count, format.rank());
  if (!has_only_pixels &&
      differ((*sizes)[format.position(0) == 1 ? format.rank() - 1 : 1], shape_of(filters)[1]))
    fail(ErrorKind::kUnsupported, "groups are not supported");

  Window window(t, format, kernel_of(filters));
  Ints extra(count);
  for (int i = 0; i < count; ++i) {
    const Dim reach = (shape_of(x)[i + 2] - 1) * window.strides[i] + window.extents[i];
    const int64_t excess = (reach - (*sizes)[has_only_pixels ? i : format.position(i)]).value();
    if (window.is_same) window.pads[i] = std::max<int64_t>(excess, 0) / 2;
    if (std::abs(std::max(excess, -INT64_MAX)) > INT32_MAX)
      fail("the sizes {} do not fit", to_string(*sizes));
    window.pads[count + i] = std::max<int64_t>(excess - window.pads[i], 0);
    extra[i] = std::max<int64_t>(window.pads[i] - excess, 0);
  }
  return format.leave(t("ConvTranspose", {x, filters},
                        {{"strides", window.strides},
                         {"dilations", window.dilations},
                         {"pads", window.pads},
                         {"output_padding", extra}}));
}

Value* pool(Translation& t, std::string_view type, std::string_view default_format) {
  const Format format(t, default_format);
  Value* x = format.enter(t.input());
  const DType dtype = x->type.dtype;
  // ONNX pools no integers wider than a byte, but floats can hold them exactly.
  if (type == "MaxPool" && is_integer(dtype) && bits_of(dtype) > 8) {
    if (bits_of(dtype) > 32) fail(ErrorKind::kUnsupported, "pooling of {} is not supported", name_of(dtype));
    x = t.cast(x, bits_of(dtype) > 16 ? DType::kFloat64 : DType::kFloat32);
  }
  const Ints kernel = format.per_pixel_axis("ksize");
  const Window window(t, format, to_dims(kernel));
  const Attribute padding = window.padding_for(x);
  Value* y =
      t(type, {window.trim(t, x, padding)}, {{"kernel_shape", kernel}, {"strides", window.strides}, padding});
  return format.leave(t.cast(y, dtype));
}

/// With `is_training` the statistics are the batch's own, which is how Keras 2 wrote a layer normalisation.
Results batch_norm(Translation& t) {
  const Format format(t, "NHWC");
  Value* given = format.enter(t.input());
  const DType dtype = t.input(1)->type.dtype;
  Value* x = t.cast(given, dtype);
  const float epsilon = t.node().get_float("epsilon", 1e-4F);
  Value* mean = t.input(3);
  Value* variance = t.input(4);
  Values statistics = {mean, variance};
  if (t.node().get_bool("is_training", true)) {
    Ints others = first_axes(format.rank());
    others.erase(others.begin() + 1);
    Value* axes = t.ints(others);
    // A large mean is rounded by as much as the elements differ, so a second one is taken of what it leaves.
    Value* rough = t("ReduceMean", {x, axes});
    x = t("Sub", {x, rough});
    Value* centre = t("ReduceMean", {x, axes});
    Value* centred = t("Sub", {x, centre});
    mean = t("Squeeze", {centre, axes});
    variance = t("ReduceMean", {t("Mul", {centred, centred}), axes}, {{"keepdims", 0}});
    // What the moving averages are fed. That variance is the unbiased one.
    Value* count = t.cast(t("ReduceProd", {t("Gather", {t("Shape", {x}), axes})}), dtype);
    Value* one = t.scalar(1, x);
    statistics = {t("Squeeze", {t("Add", {rough, centre}), axes}),
                  t("Mul", {variance, t("Div", {count, t("Max", {t("Sub", {count, one}), one})})})};
    const float share = t.node().get_float("exponential_avg_factor", 1);
    for (size_t i = 0; share != 1 && i < 2; ++i) {
      statistics[i] = t("Add", {t("Mul", {t.input(3 + i), t.scalar(1 - share, x)}),
                                t("Mul", {statistics[i], t.scalar(share, x)})});
    }
  }
  Value* y = t("BatchNormalization", {x, t.input(1), t.input(2), mean, variance}, {{"epsilon", epsilon}});
  return Values{format.leave(t.cast(y, given->type.dtype)), statistics[0], statistics[1]};
}

/// The first batch normalisation, which has its operands in another order.
Results global_batch_norm(Translation& t) {
  const Format format(t, "NHWC");
  Value* scale = t.input(4);
  if (!t.node().get_bool("scale_after_normalization"))
    scale = t("Expand", {t.scalar(1, scale), t("Shape", {scale})});
  return format.leave(t("BatchNormalization",
                        {format.enter(t.input()), scale, t.input(3), t.input(1), t.input(2)},
                        {{"epsilon", t.node().get_float("variance_epsilon", 0)}}));
}

/// ONNX divides `alpha` by the size of the window, and TensorFlow does not.
Results local_response_norm(Translation& t) {
  const Format format(t, "NHWC");
  const int64_t radius = t.node().get_int("depth_radius", 5);
  if (radius < 0 || radius > INT32_MAX) fail("depth_radius must be from 0 to {}, not {}", INT32_MAX, radius);
  const int64_t size = 2 * radius + 1;
  return format.leave(t("LRN", {format.enter(t.input())},
                        {{"size", size},
                         {"alpha", t.node().get_float("alpha", 1) * static_cast<float>(size)},
                         {"beta", t.node().get_float("beta", 0.5F)},
                         {"bias", t.node().get_float("bias", 1)}}));
}

Value* resize(Translation& t, const Format& format, Value* x, const std::string& mode) {
  const std::string coordinates = t.node().get_bool("half_pixel_centers") ? "half_pixel"
                                  : t.node().get_bool("align_corners")    ? "align_corners"
                                                                          : "asymmetric";
  Attributes attributes = {{"mode", mode}, {"coordinate_transformation_mode", coordinates}};
  if (mode == "nearest" && coordinates == "asymmetric")
    attributes.emplace_back("nearest_mode", std::string("floor"));
  Value* sizes = t.concat({t("Shape", {x}, {{"end", 2}}), t.as_list(t.input(1))});
  return format.leave(t("Resize", {x, nullptr, nullptr, sizes}, std::move(attributes)));
}

Results resize_bilinear(Translation& t) {
  const Format format(t, "NHWC");
  return resize(t, format, format.enter(t.cast(t.input(), DType::kFloat32)), "linear");
}

/// Whether both sizes grow by a power of two, so that no position is rounded.
bool scales_exactly(Translation& t) {
  const std::optional<Dims> sizes = contents_of(t.input(1));
  if (!sizes || sizes->size() != 2 || t.input()->type.rank() != 4 || t.node().get_bool("align_corners"))
    return false;
  const auto is_exact = [](const Dim& from, const Dim& to) {
    for (int64_t factor = 1; factor <= 64; factor *= 2) {
      if (from * factor == to) return true;
    }
    return false;
  };
  return is_exact(shape_of(t.input())[1], (*sizes)[0]) && is_exact(shape_of(t.input())[2], (*sizes)[1]);
}

/// The pixel that each result takes along an axis, by TensorFlow's own float32 arithmetic.
Value* nearest_pixels(Translation& t, int64_t axis) {
  Value* one = t.integer(1);
  Value* from = t("Gather", {t("Shape", {t.input()}), t.integer(axis)});
  Value* to = t("Gather", {t.as_list(t.input(1)), t.integer(axis - 1)});
  Value* last = t("Sub", {from, one});
  const auto real = [&](Value* integers) { return t.cast(integers, DType::kFloat32); };
  const bool aligns = t.node().get_bool("align_corners");
  Value* scale = aligns ? t("Div", {real(last), real(t("Max", {t("Sub", {to, one}), one}))})
                        : t("Div", {real(from), real(to)});
  Value* positions = real(t("Range", {t.integer(0), to, one}));
  if (t.node().get_bool("half_pixel_centers")) positions = t("Add", {positions, t.scalar(0.5, positions)});
  positions = t("Mul", {positions, scale});
  if (aligns) {
    // In float32 the sum itself could round up.
    positions = t.cast(positions, DType::kFloat64);
    positions = t("Add", {positions, t.scalar(0.5, positions)});
  }
  return t("Min", {t.cast(positions, DType::kInt64), last});
}

/// Where a position falls on the edge between two pixels, rounding picks one, and Resize may pick the other.
Results resize_nearest(Translation& t) {
  const Format format(t, "NHWC");
  Value* x = format.enter(t.input());
  if (scales_exactly(t)) return resize(t, format, x, "nearest");
  for (const int64_t axis : {1, 2}) x = t("Gather", {x, nearest_pixels(t, axis)}, {{"axis", axis + 1}});
  return format.leave(x);
}

Results move_blocks(Translation& t) {
  const Format format(t, "NHWC");
  return format.leave(
      t(t.node().op, {format.enter(t.input())}, {{"blocksize", t.node().get_int("block_size")}}));
}

}  // namespace

void add_images(Translators& translators) {
  translators["Conv2D"] = [](Translation& t) { return convolve(t, Format(t, "NHWC"), t.input(1), {}); };
  translators["Conv3D"] = [](Translation& t) { return convolve(t, Format(t, "NDHWC"), t.input(1), {}); };
  translators["DepthwiseConv2dNative"] = depthwise;
  translators["Conv2DBackpropInput"] = transposed_convolution;
  translators["MaxPool"] = [](Translation& t) { return pool(t, "MaxPool", "NHWC"); };
  translators["MaxPool3D"] = [](Translation& t) { return pool(t, "MaxPool", "NDHWC"); };
  translators["AvgPool"] = [](Translation& t) { return pool(t, "AveragePool", "NHWC"); };
  translators["AvgPool3D"] = [](Translation& t) { return pool(t, "AveragePool", "NDHWC"); };
  for (const char* name : {"FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"})
    translators[name] = batch_norm;
  translators["BatchNormWithGlobalNormalization"] = global_batch_norm;
  translators["LRN"] = local_response_norm;
  translators["ResizeBilinear"] = resize_bilinear;
  translators["ResizeNearestNeighbor"] = resize_nearest;
  for (const char* name : {"DepthToSpace", "SpaceToDepth"}) translators[name] = move_blocks;
}

}  // namespace tensorgraft::tensorflow
