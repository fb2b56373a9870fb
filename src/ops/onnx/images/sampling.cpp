// Operators that sample an image at positions given as data: GridSample and DeformConv, and AffineGrid.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/images/convolution_operands.h"
#include "ops/onnx/images/interpolation.h"
#include "ops/onnx/images/window.h"
#include "ops/registry.h"
#include "ops/routines.h"

namespace tensorgraft {
namespace {

/// The output positions whose taps are found together, and then used for every channel.
constexpr int64_t kPiece = 256;

enum class Mode { kLinear, kCubic, kNearest };
enum class Padding { kZeros, kBorder, kReflection };

/// Builds the taps of one sample, axis by axis.
class PointSampler {
 public:
  PointSampler(Mode mode, Padding padding, bool align_corners)
      : mode_(mode), padding_(padding), align_corners_(align_corners) {}

  void start(double weight) { taps_.assign(1, {0, weight}); }
  const Taps& taps() const { return taps_; }

  /// `at` is in elements. A position that is not a number gives a NaN.
  void add_axis(double at, int64_t size) {
    Tap along[4];
    size_t count = 0;
    const auto add = [&](double index, double weight) {
      const double inside = padded(index, static_cast<double>(size - 1));
      if (inside >= 0 && inside < static_cast<double>(size))
        along[count++] = {static_cast<int64_t>(inside), weight};
    };
    // Far beyond any image, and near enough for the neighbours to be other doubles.
    at = std::clamp(at, -0x1p50, 0x1p50);
    if (std::isnan(at)) {
      add(0, at);
    } else if (mode_ == Mode::kNearest) {
      add(std::nearbyint(at), 1);
    } else {
      const int reach = mode_ == Mode::kCubic ? 2 : 1;
      const double floor = std::floor(at);
      for (int i = 1 - reach; i <= reach; ++i) {
        const double distance = floor + i - at;
        add(floor + i, mode_ == Mode::kCubic ? cubic_weight(distance, -0.75) : linear_weight(distance));
      }
    }
    extend_taps(taps_, {along, count}, size);
  }

 private:
  double padded(double index, double last) const {
    if (padding_ == Padding::kZeros || (index >= 0 && index <= last)) return index;
    if (last <= 0) return 0;
    if (padding_ == Padding::kBorder) return std::clamp(index, 0.0, last);
    // The mirrors stand at the centres of the outer elements, or else at their edges.
    const double margin = align_corners_ ? 0 : 0.5;
    return std::abs(std::remainder(index + margin, 2 * (last + 2 * margin))) - margin;
  }

  Mode mode_;
  Padding padding_;
  bool align_corners_;
  Taps taps_;
};

void infer_grid_sample(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& x = shape_of_least_rank(in, 0, 3);
  Dims shape = in.shape_of_rank(1, in.rank(0));
  shape.front() = x[0];
  shape.back() = in.rank(0) - 2;
  expect_shape(in, 1, "the grid", shape);
  shape.pop_back();
  shape.insert(shape.begin() + 1, x[1]);
  in.output().shape = std::move(shape);
}

template <class T>
void sample_grid(KernelCall& k) {
  // Version 16 has the last two names for the first two.
  const Mode mode{choice_attribute(k, "mode", {"linear", "cubic", "nearest", "bilinear", "bicubic"}) % 3};
  const Padding padding{choice_attribute(k, "padding_mode", {"zeros", "border", "reflection"})};
  const bool align_corners = k.get_bool("align_corners");
  const bool is_wide = k.input(1).dtype() == DType::kFloat64;
  const Shape& shape = k.input().shape();
  const IntSpan sizes = IntSpan(shape).subspan(2);
  const T* x = k.input_as<T>(0).data();
  const double* grid = k.input_as<double>(1).data();
  const std::span<T> y = k.output_as<T>();
  if (y.empty()) return;
  const int64_t channels = shape[1];
  const int64_t area = element_count(sizes);
  const int64_t points = std::ssize(y) / shape[0] / channels;
  const int64_t pieces = divide_up(points, kPiece);
  k.threads().for_ranges(shape[0] * pieces, kPiece * (50 + 4 * channels), [&](int64_t begin, int64_t end) {
    PointSampler sampler(mode, padding, align_corners);
    Stencils stencils;
    for (int64_t task = begin; task < end; ++task) {
      const int64_t image = task / pieces;
      const int64_t first = task % pieces * kPiece;
      stencils.clear();
      for (int64_t point = first; point < std::min(points, first + kPiece); ++point) {
        // The grid lists the last axis first.
        const double* coordinate = grid + (image * points + point + 1) * sizes.size();
        sampler.start(1);
        for (const int64_t size : sizes) {
          const double share = (*--coordinate + 1) / 2;
          const double at =
              align_corners ? share * static_cast<double>(size - 1) : share * static_cast<double>(size) - 0.5;
          // Rounding to the grid's precision keeps a position that was meant to be halfway so.
          sampler.add_axis(is_wide ? at : static_cast<float>(at), size);
        }
        stencils.add(sampler.taps());
      }
      stencils.apply(channels, x + image * channels * area, area, &y[image * channels * points + first],
                     points);
    }
  });
}

void grid_sample(KernelCall& k) {
  const DType dtype = k.input().dtype();
  with_float_type(is_integer(dtype) || dtype == DType::kBool ? DType::kFloat64 : dtype,
                  [&]<class T>(T) { sample_grid<T>(k); });
}

void infer_affine_grid(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  Dims shape = in.dims(1);
  if (shape.size() != 4 && shape.size() != 5)
    fail("the size must have 4 or 5 entries but is {}", to_string(shape));
  const int64_t axes = std::ssize(shape) - 2;
  expect_shape(in, 0, "theta", {shape[0], axes, axes + 1});
  shape.erase(shape.begin() + 1);
  shape.emplace_back(axes);
  if (all_constant(shape)) element_count(to_ints(shape));
  in.output().shape = std::move(shape);
}

void affine_grid(KernelCall& k) {
  const Shape shape = k.output_shape();
  const int64_t axes = shape.back();
  const bool align_corners = k.get_bool("align_corners");
  const double* theta = k.input_as<double>(0).data();
  const std::span<double> y = k.output_as<double>();
  for (int64_t point = 0; point < std::ssize(y) / axes; ++point) {
    pace(32);
    double place[3];
    int64_t rest = point;
    for (int64_t i = 0; i < axes; ++i) {
      const int64_t size = shape[axes - i];
      const auto twice_from_centre = static_cast<double>(2 * (rest % size) + 1 - size);
      place[i] = !align_corners ? twice_from_centre / static_cast<double>(size)
                 : size > 1     ? twice_from_centre / static_cast<double>(size - 1)
                                : -1;
      rest /= size;
    }
    for (int64_t i = 0; i < axes; ++i) {
      const double* row = theta + (rest * axes + i) * (axes + 1);
      y[point * axes + i] = std::inner_product(place, place + axes, row, row[axes]);
    }
  }
}

enum DeformInput { kX, kWeights, kOffsets, kBias, kMask };

void infer_deform_conv(Inference& in) {
  in.output().dtype = in.type(kX).dtype;
  expect_dtype_of_first(in, {kWeights, kOffsets, kBias, kMask});
  const Dims& w = in.shape(kWeights);
  Dims shape = conv_output_shape(in, in.shape(kX), w);
  in.output().shape = shape;
  expect_shape(in, kBias, "the bias", {w[0]});
  const int64_t groups = positive_attribute(in, "offset_group");
  divide_evenly(in.shape(kX)[1], groups, "with offset groups, the number of channels");
  shape[1] = product(std::span(w).subspan(2)) * groups;
  expect_shape(in, kMask, "the mask", shape);
  shape[1] = shape[1] * (std::ssize(w) - 2);
  expect_shape(in, kOffsets, "the offsets", shape);
}

/// What one tap of a deformed window reads at `count` output positions from `first` on. `offsets` and
/// `mask` are those of the tap.
template <class T>
void find_deformed_taps(const Window& window, int64_t tap, const T* offsets, const T* mask, int64_t first,
                        int64_t count, Stencils& stencils) {
  const Ints kernel_strides = dense_strides(window.kernel);
  const Ints output_strides = dense_strides(window.output);
  const int64_t points = element_count(window.output);
  PointSampler sampler(Mode::kLinear, Padding::kZeros, false);
  stencils.clear();
  for (int64_t point = first; point < first + count; ++point) {
    sampler.start(mask != nullptr ? mask[point] : 1);
    for (size_t axis = 0; axis < window.input.size(); ++axis) {
      const int64_t regular = point / output_strides[axis] % window.output[axis] * window.strides[axis] +
                              tap / kernel_strides[axis] % window.kernel[axis] * window.dilations[axis] -
                              window.pads_begin[axis];
      sampler.add_axis(static_cast<double>(regular) + offsets[axis * points + point], window.input[axis]);
    }
    stencils.add(sampler.taps());
  }
}

template <class T>
void convolve_deformed(KernelCall& k) {
  const Shape& shape = k.input(kX).shape();
  const Window window = conv_window(k, shape, k.input(kWeights).shape());
  const auto in = [&](DeformInput index) {
    return k.has_input(index) ? k.input_as<T>(index).data() : nullptr;
  };
  const T* x = in(kX);
  const T* w = in(kWeights);
  const T* offsets = in(kOffsets);
  const T* bias = in(kBias);
  const T* mask = in(kMask);
  const std::span<T> y = k.output_as<T>();
  if (y.empty()) return;
  const int64_t area = element_count(window.input);
  const int64_t points = element_count(window.output);
  const int64_t taps = element_count(window.kernel);
  const int64_t groups = k.get_int("group");
  const int64_t filters = k.input(kWeights).shape()[0] / groups;
  const int64_t depth = shape[1] / groups * taps;
  const int64_t offset_groups = k.get_int("offset_group");
  const int64_t channels = shape[1] / offset_groups;
  const int64_t pieces = divide_up(points, kPiece);
  k.threads().for_ranges(
      shape[0] * pieces, kPiece * taps * (50 + 4 * shape[1]), [&](int64_t begin, int64_t end) {
        Stencils stencils;
        std::vector<T> columns(groups * depth * kPiece);
        for (int64_t task = begin; task < end; ++task) {
          const int64_t image = task / pieces;
          const int64_t first = task % pieces * kPiece;
          const int64_t count = std::min(kPiece, points - first);
          for (int64_t i = 0; i < offset_groups * taps && channels > 0; ++i) {
            const int64_t at = (image * offset_groups * taps + i) * points;
            find_deformed_taps(window, i % taps, offsets + at * window.input.size(),
                               mask ? mask + at : nullptr, first, count, stencils);
            const int64_t channel = i / taps * channels;
            stencils.apply(channels, x + (image * shape[1] + channel) * area, area,
                           &columns[(channel * taps + i % taps) * count], taps * count);
          }
          T* out = &y[image * groups * filters * points + first];
          for (int64_t group = 0; group < groups; ++group) {
            const StridedMatrix<T> patches{columns.data() + group * depth * count, count};
            const LinearMap<T> map = k.routines().linear_map({filters, count, depth}, patches, Threads());
            map(w + group * filters * depth, filters, out + group * filters * points, points);
          }
          for (int64_t filter = 0; bias != nullptr && filter < groups * filters; ++filter) {
            for (T& value : std::span(out + filter * points, count)) value += bias[filter];
          }
        }
      });
}

void deform_conv(KernelCall& k) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { convolve_deformed<T>(k); });
}

}  // namespace

void add_sampling(Registry& registry) {
  registry.add(Op("GridSample")
                   .since(16)
                   .inputs(2)
                   .attribute("mode", "linear")
                   .attribute("padding_mode", "zeros")
                   .attribute("align_corners", 0)
                   .infer(infer_grid_sample)
                   .reference(grid_sample));
  registry.add(Op("AffineGrid")
                   .since(20)
                   .inputs(2)
                   .attribute("align_corners", 0)
                   .infer(infer_affine_grid)
                   .reference(affine_grid));
  registry.add(with_conv_attributes(Op("DeformConv").since(19).inputs(3, 5))
                   .attribute("offset_group", 1)
                   .infer(infer_deform_conv)
                   .reference(deform_conv));
}

}  // namespace tensorgraft
