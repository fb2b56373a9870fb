// ONNX Runtime's numerical operators that standard ones cannot express.

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void infer_inverse(Inference& in) {
  same_as_input(in);
  const Dims& shape = shape_of_least_rank(in, 0, 2);
  if (differ(shape.back(), shape[shape.size() - 2]))
    fail("the matrices of {} must be square", in.describe(0));
  if (!is_float(in.dtype(0))) fail("expected floats but got {}", in.describe(0));
}

/// Gauss-Jordan elimination in place, with partial pivoting. A singular matrix gives infinities or NaN.
void invert(double* matrix, int64_t size) {
  const auto row = [&](int64_t index) { return matrix + index * size; };
  Ints pivots(size);
  for (int64_t step = 0; step < size; ++step) {
    pace(size * size);
    int64_t& pivot = pivots[step] = step;
    for (int64_t i = step + 1; i < size; ++i)
      pivot = std::abs(row(i)[step]) > std::abs(row(pivot)[step]) ? i : pivot;
    double* lead = row(step);
    if (pivot != step) std::swap_ranges(lead, lead + size, row(pivot));
    const double divisor = std::exchange(lead[step], 1);
    for (int64_t j = 0; j < size; ++j) lead[j] /= divisor;
    for (int64_t i = 0; i < size; ++i) {
      if (i == step) continue;
      double* other = row(i);
      const double factor = std::exchange(other[step], 0);
      for (int64_t j = 0; j < size; ++j) other[j] -= factor * lead[j];
    }
  }
  for (int64_t step = size - 1; step >= 0; --step) {
    for (int64_t i = 0; i < size; ++i) std::swap(row(i)[step], row(i)[pivots[step]]);
  }
}

void inverse(KernelCall& k) {
  const int64_t size = k.input().shape().back();
  const std::span<double> y = k.output_as<double>();
  if (y.empty()) return;
  std::ranges::copy(k.input_as<double>(), y.begin());
  k.threads().for_ranges(std::ssize(y) / (size * size), size * size * size, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) invert(y.data() + i * size * size, size);
  });
}

void infer_time_warping(Inference& in) {
  in.set_output(0, DType::kInt32, {2, Dim::unknown()});
  if (in.rank(0) != 2 && (in.rank(0) != 3 || differ(in.shape(0)[0], 1)))
    fail("the costs must have shape [M,N] or [1,M,N] but are {}", in.describe(0));
}

/// The cheapest path from the first corner to the last. As in Whisper's alignment, any tie for the cheapest
/// way into a cell goes to the step along the row.
void warp_time(KernelCall& k) {
  enum Move : uint8_t { kDown = 1, kAlong = 2, kBoth = 3 };
  const Shape& shape = k.input().shape();
  const int64_t rows = shape[shape.size() - 2];
  const int64_t columns = shape.back();
  const std::span<const float> costs = k.input_as<float>();
  if (costs.empty()) return k.set_output(0, Tensor(DType::kInt32, {2, 0}));
  std::vector<Move> moves(costs.size());
  std::vector<float> totals(columns, INFINITY);
  for (int64_t i = 0; i < rows; ++i) {
    pace(4 * columns);
    float diagonal = i == 0 ? 0 : INFINITY;
    float left = INFINITY;
    for (int64_t j = 0; j < columns; ++j) {
      const float above = totals[j];
      const Move move = diagonal < above && diagonal < left ? kBoth
                        : above < diagonal && above < left  ? kDown
                                                            : kAlong;
      moves[i * columns + j] = move;
      totals[j] = left = (move == kBoth ? diagonal : move == kDown ? above : left) + costs[i * columns + j];
      diagonal = above;
    }
  }
  std::vector<std::pair<int64_t, int64_t>> path;
  for (int64_t i = rows - 1, j = columns - 1; i >= 0 && j >= 0;) {
    path.emplace_back(i, j);
    const Move move = moves[i * columns + j];
    i -= move != kAlong ? 1 : 0;
    j -= move != kDown ? 1 : 0;
  }
  const std::span<int32_t> out = k.allocate(0, DType::kInt32, {2, std::ssize(path)}).data<int32_t>();
  for (size_t i = 0; i < path.size(); ++i) {
    out[path.size() - 1 - i] = static_cast<int32_t>(path[i].first);
    out[2 * path.size() - 1 - i] = static_cast<int32_t>(path[i].second);
  }
}

void infer_crop_and_resize(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  choice_attribute(in, "mode", {"bilinear", "nearest"});
  const Dim& boxes = in.shape_of_rank(2, 1)[0];
  expect_integers(in, 2, "batch_indices");
  expect_shape(in, 1, "rois", {boxes, 4});
  expect_shape(in, 3, "crop_size", {2});
  const Dims size = in.dims(3);
  for (const Dim& side : size) {
    if (side.is_constant() && side.value() < 1) fail("crop_size must be positive but is {}", to_string(size));
  }
  in.output().shape = {boxes, in.shape_of_rank(0, 4)[1], size[0], size[1]};
}

/// Where a sample lies along one axis: between two elements, or outside the image if `low` is negative.
struct Sample {
  int64_t low = -1;
  int64_t high = -1;
  float fraction = 0;
};

/// `count` samples from `first` to `last`, which are 0 and 1 at the centres of the outermost elements.
std::vector<Sample> samples_between(float first, float last, int64_t count, int64_t size, bool is_nearest) {
  const auto span = static_cast<float>(size - 1);
  std::vector<Sample> samples(count);
  for (int64_t i = 0; i < count; ++i) {
    float at = (first + last) / 2 * span;
    if (count > 1) {
      const float step = (last - first) * span / static_cast<float>(count - 1);
      at = i == count - 1 ? last * span : first * span + (i == 0 ? 0 : static_cast<float>(i) * step);
    }
    if (std::isnan(at) || at < 0 || at > span) continue;
    if (is_nearest) at = std::round(at);
    const auto inside = [&](float place) { return std::min(static_cast<int64_t>(place), size - 1); };
    samples[i] = {inside(at), inside(std::ceil(at)), at - std::floor(at)};
  }
  return samples;
}

float blend(float low, float high, float fraction) {
  return fraction == 0 ? low : low + (high - low) * fraction;
}

void crop_and_resize(KernelCall& k) {
  const Shape& image = k.input().shape();
  const Shape shape = k.output_shape();
  const bool is_nearest = k.get_string("mode") == "nearest";
  const float outside = k.get_float("extrapolation_value");
  const float* x = k.input_as<float>(0).data();
  const float* boxes = k.input_as<float>(1).data();
  const std::span<const int64_t> owners = k.input_as<int64_t>(2);
  for (const int64_t owner : owners) {
    if (owner < 0 || owner >= image[0]) fail("batch index {} is out of range for {} images", owner, image[0]);
  }
  const std::span<float> y = k.output_as<float>();
  if (y.empty()) return;
  const int64_t each = std::ssize(y) / shape[0];
  k.threads().for_ranges(shape[0], 8 * each, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const float* box = boxes + 4 * i;
      const std::vector<Sample> rows = samples_between(box[0], box[2], shape[2], image[2], is_nearest);
      const std::vector<Sample> columns = samples_between(box[1], box[3], shape[3], image[3], is_nearest);
      float* out = y.data() + i * each;
      for (int64_t line = 0; line < shape[1] * shape[2]; ++line) {
        pace(8 * shape[3]);
        const Sample& row = rows[line % shape[2]];
        const float* plane = x + (owners[i] * image[1] + line / shape[2]) * image[2] * image[3];
        for (const Sample& column : columns) {
          const auto along = [&](int64_t at) {
            return blend(plane[at * image[3] + column.low], plane[at * image[3] + column.high],
                         column.fraction);
          };
          *out++ =
              row.low < 0 || column.low < 0 ? outside : blend(along(row.low), along(row.high), row.fraction);
        }
      }
    }
  });
}

}  // namespace

void add_microsoft_numerics(Registry& registry) {
  registry.add(Op("Inverse", kMicrosoftDomain).inputs("x").infer(infer_inverse).reference(inverse));
  registry.add(Op("DynamicTimeWarping", kMicrosoftDomain)
                   .inputs("input")
                   .outputs("output")
                   .infer(infer_time_warping)
                   .reference(warp_time));
  registry.add(Op("CropAndResize", kMicrosoftDomain)
                   .inputs("x rois batch_indices crop_size")
                   .attribute("mode", "bilinear")
                   .attribute("extrapolation_value", 0.0)
                   .infer(infer_crop_and_resize)
                   .reference(crop_and_resize));
}

}  // namespace tensorgraft
