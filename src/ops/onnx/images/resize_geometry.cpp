#include "ops/onnx/images/resize_geometry.h"

#include <algorithm>
#include <cmath>

#include "ops/input_checks.h"

namespace tensorgraft {
namespace {

enum class Mode { kNearest, kLinear, kCubic, kBilinear };
enum class Transform { kHalfPixel, kSymmetric, kPyTorch, kAlignCorners, kAsymmetric, kCentres, kCrop };
enum class Rounding { kHalfDown, kHalfUp, kFloor, kCeil };
enum class Policy { kStretch, kNotLarger, kNotSmaller };

constexpr size_t kRoi = 1;
constexpr size_t kSizes = 3;

/// Upsample and the first Resize have only `scales`, and fixed rules.
bool is_early(const Call& call) { return call.version() < 11 || call.op().type == "Upsample"; }
size_t scales_input(const Call& call) { return is_early(call) ? 1 : 2; }

Mode mode_of(const Call& call) {
  const Mode mode{choice_attribute(call, "mode", {"nearest", "linear", "cubic", "bilinear"})};
  return mode == Mode::kBilinear ? Mode::kLinear : mode;
}

Policy policy_of(const Call& call) {
  return Policy{choice_attribute(call, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})};
}

/// The axes that `roi`, `scales` and `sizes` speak of.
Ints listed_axes(const Call& call, int rank) {
  Ints axes;
  for (const int64_t given : call.has("axes") ? call.get_ints("axes") : Ints()) {
    const int axis = normalize_axis(given, rank);
    if (std::find(axes.begin(), axes.end(), axis) != axes.end()) fail("axis {} is listed twice", axis);
    axes.push_back(axis);
  }
  if (!axes.empty()) return axes;
  for (int axis = 0; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

void check_count(std::string_view name, size_t count, size_t expected) {
  if (count != expected) fail("'{}' must have {} entries but has {}", name, expected, count);
}

/// A ratio of lengths. Kept as a fraction, it leaves a position that lies halfway exactly halfway.
struct Scale {
  double output = 1;
  double input = 1;
};

/// The one scale with which all listed axes fit within their sizes, or cover them.
Scale common_scale(Policy policy, IntSpan shape, IntSpan axes, IntSpan sizes) {
  Scale best;
  for (size_t i = 0; i < axes.size(); ++i) {
    const Scale scale{static_cast<double>(sizes[i]),
                      static_cast<double>(std::max<int64_t>(shape[axes[i]], 1))};
    const bool smaller = scale.output * best.input < best.output * scale.input;
    if (i == 0 || smaller == (policy == Policy::kNotLarger)) best = scale;
  }
  return best;
}

int64_t whole_size(double size) {
  if (!(size < 0x1p56)) fail("cannot resize an axis to {} elements", size);
  return static_cast<int64_t>(size);
}

Dim scaled_size(const Dim& size, float scale) {
  if (!(scale > 0) || std::isinf(scale)) fail("a scale must be positive and finite but is {}", scale);
  for (int64_t denominator = 1; denominator <= 256 && scale < 0x1p24; denominator *= 2) {
    const float numerator = scale * static_cast<float>(denominator);
    if (numerator == std::floor(numerator))
      return floor_div(size * static_cast<int64_t>(numerator), denominator);
  }
  // Any other scale is rounded already. Rounding the product too takes 10 times 0.7f to 7, as was meant.
  return size.is_constant() ? whole_size(static_cast<float>(size.value()) * scale) : Dim::unknown();
}

/// Older exports pass an empty tensor for whichever of `scales` and `sizes` they do not use.
bool is_given(const Inference& in, size_t input) {
  return in.has_input(input) && product(in.shape(input)) != 0;
}

Dims shape_from_sizes(const Inference& in, Dims shape, const Ints& axes) {
  Dims sizes = in.dims(kSizes);
  check_count("sizes", sizes.size(), axes.size());
  for (const Dim& size : sizes) {
    if (size.is_constant() && size.value() < 0) fail("cannot resize to the sizes {}", to_string(sizes));
  }
  if (policy_of(in) != Policy::kStretch) {
    const Ints input = to_ints(shape);
    const Scale scale = common_scale(policy_of(in), input, axes, to_ints(sizes));
    for (size_t i = 0; i < axes.size(); ++i) {
      sizes[i] = whole_size(static_cast<double>(input[axes[i]]) * scale.output / scale.input + 0.5);
    }
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    if (shape[axes[i]] == 0 && differ(sizes[i], 0)) {
      fail("cannot resize the empty axis {} of {} to size {}", axes[i], in.describe(0), sizes[i].text());
    }
    shape[axes[i]] = sizes[i];
  }
  return shape;
}

struct Axis {
  int64_t input = 0;
  int64_t output = 0;
  Scale scale;
  double start = 0;
  double end = 1;
};

class Sampler {
 public:
  Sampler(const KernelCall& k, bool has_float_scales)
      : mode_(mode_of(k)),
        transform_(is_early(k)
                       ? Transform::kAsymmetric
                       : Transform{choice_attribute(
                             k, "coordinate_transformation_mode",
                             {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                              "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize"})}),
        rounding_(Rounding{choice_attribute(k, "nearest_mode",
                                            {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})}),
        is_early_(is_early(k)),
        rounds_quotient_(has_float_scales &&
                         (mode_ == Mode::kNearest || k.input().dtype() != DType::kFloat64)),
        antialias_(k.get_bool("antialias")),
        exclude_outside_(k.get_bool("exclude_outside")),
        cubic_coefficient_(k.get_float("cubic_coeff_a")) {}

  bool crops() const { return transform_ == Transform::kCrop; }

  Stencils stencils(const Axis& axis) const {
    Stencils stencils;
    stencils.reserve(axis.output, mode_ == Mode::kNearest ? 1 : mode_ == Mode::kLinear ? 2 : 4);
    Taps taps;
    for (int64_t i = 0; i < axis.output; ++i) {
      const double at = position(axis, static_cast<double>(i));
      taps.clear();
      if (!crops() || (at >= 0 && at <= static_cast<double>(axis.input - 1))) {
        mode_ == Mode::kNearest ? taps.push_back({nearest(axis, at), 1}) : weigh(axis, at, taps);
      }
      stencils.add(taps);
    }
    return stencils;
  }

 private:
  double unscaled(const Axis& axis, double x) const {
    const double quotient = x * axis.scale.input / axis.scale.output;
    // A scale such as 1/3 arrives rounded to a float, and only rounding again brings 1 / scale back to 3.
    return rounds_quotient_ && quotient < 0x1p22 ? static_cast<float>(quotient) : quotient;
  }

  /// The place in the input of output element `x`.
  double position(const Axis& axis, double x) const {
    const auto input = static_cast<double>(axis.input);
    const auto output = static_cast<double>(axis.output);
    switch (transform_) {
      case Transform::kHalfPixel:
        return unscaled(axis, x + 0.5) - 0.5;
      case Transform::kSymmetric:
        return (input - unscaled(axis, output)) / 2 + unscaled(axis, x + 0.5) - 0.5;
      case Transform::kPyTorch:
        return output > 1 ? unscaled(axis, x + 0.5) - 0.5 : 0;
      case Transform::kAlignCorners:
        return output > 1 ? x * (input - 1) / (output - 1) : 0;
      case Transform::kAsymmetric:
        return unscaled(axis, x);
      case Transform::kCentres:
        return unscaled(axis, x + 0.5);
      case Transform::kCrop:
        if (output == 1) return (axis.start + axis.end) * (input - 1) / 2;
        // In this form the last sample falls on the end exactly, and not just outside the input.
        return (axis.start * (output - 1 - x) + axis.end * x) * (input - 1) / (output - 1);
    }
    return x;
  }

  int64_t nearest(const Axis& axis, double at) const {
    Rounding rounding = rounding_;
    if (is_early_) rounding = axis.output < axis.input ? Rounding::kCeil : Rounding::kFloor;
    const double whole = rounding == Rounding::kHalfDown ? std::ceil(at - 0.5)
                         : rounding == Rounding::kHalfUp ? std::floor(at + 0.5)
                         : rounding == Rounding::kFloor  ? std::floor(at)
                                                         : std::ceil(at);
    return std::clamp<int64_t>(static_cast<int64_t>(whole), 0, axis.input - 1);
  }

  void weigh(const Axis& axis, double at, Taps& taps) const {
    const double shrink = antialias_ ? std::min(1.0, axis.scale.output / axis.scale.input) : 1;
    const double reach = (mode_ == Mode::kCubic ? 2 : 1) / shrink;
    double total = 0;
    for (auto i = static_cast<int64_t>(std::floor(at - reach)) + 1; static_cast<double>(i) < at + reach;
         ++i) {
      const double distance = (static_cast<double>(i) - at) * shrink;
      const double weight =
          mode_ == Mode::kCubic ? cubic_weight(distance, cubic_coefficient_) : linear_weight(distance);
      const int64_t inside = std::clamp<int64_t>(i, 0, axis.input - 1);
      if (weight == 0 || (exclude_outside_ && inside != i)) continue;
      if (taps.empty() || taps.back().offset != inside) taps.push_back({inside, 0});
      taps.back().weight += weight;
      total += weight;
    }
    if (total == 1) return;
    for (Tap& tap : taps) tap.weight /= total;
  }

  Mode mode_;
  Transform transform_;
  Rounding rounding_;
  bool is_early_;
  bool rounds_quotient_;
  bool antialias_;
  bool exclude_outside_;
  double cubic_coefficient_;
};

}  // namespace

void infer_resize(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  Dims shape = in.shape(0);
  const Ints axes = listed_axes(in, in.rank(0));
  in.output().shape = shape;
  for (const int64_t axis : axes) (*in.output().shape)[axis] = Dim::unknown();
  const size_t scales_at = scales_input(in);
  const bool has_scales = in.has("scales") || is_given(in, scales_at);
  if (has_scales == is_given(in, kSizes)) {
    // A length that is still unknown may turn out to be 0.
    if (has_scales && !(all_constant(in.shape(scales_at)) && all_constant(in.shape(kSizes)))) return;
    fail("exactly one of 'scales' and 'sizes' must be given");
  }
  if (!has_scales) {
    in.output().shape = shape_from_sizes(in, std::move(shape), axes);
    return;
  }
  const std::optional<Tensor> given = in.has("scales") ? Tensor() : in.constant(scales_at);
  if (!given) return;
  const std::vector<float> scales = in.has("scales") ? in.get_floats("scales") : to_vector<float>(*given);
  check_count("scales", scales.size(), axes.size());
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = scaled_size(shape[axes[i]], scales[i]);
  in.output().shape = std::move(shape);
}

bool resizes_to_nearest(const Call& call) { return mode_of(call) == Mode::kNearest; }

std::vector<std::optional<Stencils>> resize_stencils(const KernelCall& k) {
  const Shape& input = k.input().shape();
  const Shape output = k.output_shape();
  const Ints axes = listed_axes(k, k.input().rank());
  const auto floats = [&](size_t index) {
    return k.has_input(index) ? to_vector<float>(k.input(index)) : std::vector<float>();
  };
  const std::vector<float> scales = k.has("scales") ? k.get_floats("scales") : floats(scales_input(k));
  const Sampler sampler(k, !scales.empty());
  std::vector<double> roi;
  if (sampler.crops() && k.has_input(kRoi)) roi = to_vector<double>(k.input(kRoi));
  if (!roi.empty()) check_count("roi", roi.size(), 2 * axes.size());

  std::vector<std::optional<Stencils>> stencils(input.size());
  for (size_t i = 0; i < axes.size(); ++i) {
    Axis axis{input[axes[i]], output[axes[i]]};
    if (!scales.empty()) {
      axis.scale = {scales[i], 1};
    } else if (policy_of(k) == Policy::kStretch) {
      axis.scale = {static_cast<double>(axis.output), static_cast<double>(axis.input)};
    } else {
      axis.scale = common_scale(policy_of(k), input, axes, to_vector<int64_t>(k.input(kSizes)));
    }
    if (!roi.empty()) {
      axis.start = roi[i];
      axis.end = roi[i + axes.size()];
    }
    if (axis.scale.output != axis.scale.input || axis.start != 0 || axis.end != 1) {
      stencils[axes[i]] = sampler.stencils(axis);
    }
  }
  return stencils;
}

}  // namespace tensorgraft
