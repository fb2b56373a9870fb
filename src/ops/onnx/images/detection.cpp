// Operators on boxes: RoiAlign, MaxRoiPool and NonMaxSuppression.

#include <algorithm>
#include <cmath>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "core/threads/work_limit.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/images/interpolation.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

int64_t checked_image(double index, int64_t batch) {
  if (!(index >= 0 && index < static_cast<double>(batch))) {
    fail("batch index {} is out of range for a batch of {}", index, batch);
  }
  return static_cast<int64_t>(index);
}

void infer_roi_align(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dim& regions = in.shape_of_rank(1, 2)[0];
  in.output().shape = {regions, in.shape_of_rank(0, 4)[1], positive_attribute(in, "output_height"),
                       positive_attribute(in, "output_width")};
  expect_shape(in, 1, "rois", {regions, 4});
  expect_shape(in, 2, "batch_indices", {regions});
  expect_integers(in, 2, "batch_indices");
}

/// Finds the taps of each bin of a region. It computes positions as `T`s, as the number of samples jumps
/// where a bin's size is a whole number.
template <class T>
class RegionSampler {
 public:
  explicit RegionSampler(const KernelCall& k)
      : image_(IntSpan(k.input().shape()).last(2)),
        bins_{k.get_int("output_height"), k.get_int("output_width")},
        scale_(k.get_float("spatial_scale")),
        ratio_(k.get_int("sampling_ratio")),
        half_pixel_(
            choice_attribute(k, "coordinate_transformation_mode", {"output_half_pixel", "half_pixel"}) == 1),
        averages_(choice_attribute(k, "mode", {"avg", "max"}) == 0) {}

  bool averages() const { return averages_; }

  /// `box` is x1, y1, x2, y2.
  const Stencils& sample(const T* box) {
    sample_axis(0, box[1], box[3]);
    sample_axis(1, box[0], box[2]);
    region_.clear();
    for (int64_t row = 0; row < bins_[0]; ++row) {
      for (int64_t column = 0; column < bins_[1]; ++column) {
        taps_.assign(axes_[0][row].begin(), axes_[0][row].end());
        extend_taps(taps_, axes_[1][column], image_[1]);
        region_.add(taps_);
      }
    }
    return region_;
  }

 private:
  static constexpr T kManySamples = 16;

  void sample_axis(int axis, T low, T high) {
    const T shift = half_pixel_ ? 0.5 : 0;
    const T start = low * scale_ - shift;
    const T length = high * scale_ - shift - start;
    const T bin = (half_pixel_ ? length : std::max<T>(length, 1)) / static_cast<T>(bins_[axis]);
    const T count = ratio_ > 0 ? static_cast<T>(ratio_) : std::ceil(bin);
    if (!(count <= 0x1p20)) fail("the region from {} to {} needs {} samples in each bin", low, high, count);
    axes_[axis].clear();
    for (int64_t index = 0; index < bins_[axis]; ++index) {
      if (count > kManySamples) announce_work(count);
      taps_.clear();
      for (T i = 0.5; i < count; ++i)
        add_sample(start + index * bin + i * bin / count, image_[axis], 1 / count);
      axes_[axis].add(taps_);
    }
  }

  void add_sample(T at, int64_t size, T share) {
    if (size == 0) return;
    if (!(at >= -1 && at <= static_cast<T>(size))) {
      // A sample outside the image is a zero, which matters to a maximum.
      if (!averages_ && (taps_.empty() || taps_.back().weight != 0)) taps_.push_back({0, 0});
      return;
    }
    const double inside = std::clamp<double>(at, 0, static_cast<double>(size - 1));
    const auto low = static_cast<int64_t>(inside);
    const double fraction = inside - static_cast<double>(low);
    for (const Tap& tap : {Tap{low, 1 - fraction}, Tap{std::min(low + 1, size - 1), fraction}}) {
      if (!averages_) {
        taps_.push_back(tap);
        continue;
      }
      // Neighbouring samples mostly read the same elements.
      const auto recent = taps_.end() - std::min<int64_t>(std::ssize(taps_), 2);
      const auto same =
          std::find_if(recent, taps_.end(), [&](const Tap& t) { return t.offset == tap.offset; });
      (same != taps_.end() ? *same : taps_.emplace_back(Tap{tap.offset, 0})).weight += tap.weight * share;
    }
  }

  IntSpan image_;
  int64_t bins_[2];
  T scale_;
  int64_t ratio_;
  bool half_pixel_;
  bool averages_;
  Taps taps_;
  Stencils axes_[2];
  Stencils region_;
};

/// The standard's own test defines this mode as the largest weighted corner, and not the largest sample.
template <class T>
void take_largest_terms(const Stencils& bins, const T* plane, T* out) {
  for (int64_t bin = 0; bin < bins.size(); ++bin) {
    pace(std::ssize(bins[bin]));
    T best = bins[bin].empty() ? 0 : -INFINITY;
    for (const Tap& tap : bins[bin]) best = std::max(best, static_cast<T>(tap.weight) * plane[tap.offset]);
    out[bin] = best;
  }
}

template <class T>
void align_regions(KernelCall& k) {
  const Shape& shape = k.input().shape();
  const T* x = k.input_as<T>(0).data();
  const T* boxes = k.input_as<T>(1).data();
  const std::span<const int64_t> images = k.input_as<int64_t>(2);
  const std::span<T> y = k.output_as<T>();
  if (y.empty()) return;
  const int64_t channels = shape[1];
  const int64_t area = shape[2] * shape[3];
  const int64_t bins = std::ssize(y) / std::ssize(images) / channels;
  k.threads().for_ranges(std::ssize(images), 16 * channels * bins, [&](int64_t begin, int64_t end) {
    RegionSampler<T> sampler(k);
    for (int64_t region = begin; region < end; ++region) {
      const T* image = x + checked_image(static_cast<double>(images[region]), shape[0]) * channels * area;
      T* out = &y[region * channels * bins];
      const Stencils& stencils = sampler.sample(boxes + 4 * region);
      announce_work(static_cast<double>(channels) * static_cast<double>(stencils[0].size() * bins));
      if (sampler.averages()) {
        stencils.apply(channels, image, area, out, bins);
      } else {
        for (int64_t c = 0; c < channels; ++c) take_largest_terms(stencils, image + c * area, out + c * bins);
      }
    }
  });
}

void roi_align(KernelCall& k) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { align_regions<T>(k); });
}

void infer_max_roi_pool(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Ints& bins = in.get_ints("pooled_shape");
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1) {
    fail(ErrorKind::kInvalidModel, "attribute 'pooled_shape' must be two positive sizes but is {}",
         to_string(bins));
  }
  const Dim& regions = in.shape_of_rank(1, 2)[0];
  in.output().shape = {regions, in.shape_of_rank(0, 4)[1], bins[0], bins[1]};
  expect_shape(in, 1, "rois", {regions, 5});
}

/// The pixels that each bin covers along one axis, from the first up to the second.
std::vector<std::pair<int64_t, int64_t>> bin_ranges(float low, float high, int64_t bins, int64_t size) {
  if (!std::isfinite(high - low)) fail("a region cannot reach from {} to {}", low, high);
  const float start = std::round(low);
  const float bin = std::max(std::round(high) - start + 1, 1.0F) / static_cast<float>(bins);
  const auto pixel = [&](float offset) {
    return static_cast<int64_t>(std::clamp<double>(start + offset, 0, static_cast<double>(size)));
  };
  std::vector<std::pair<int64_t, int64_t>> ranges;
  for (int64_t i = 0; i < bins; ++i) {
    ranges.emplace_back(pixel(std::floor(static_cast<float>(i) * bin)),
                        pixel(std::ceil(static_cast<float>(i + 1) * bin)));
  }
  return ranges;
}

template <class T>
void pool_regions(KernelCall& k) {
  const Shape& shape = k.input().shape();
  const Ints& bins = k.get_ints("pooled_shape");
  const float scale = k.get_float("spatial_scale");
  const T* x = k.input_as<T>(0).data();
  const std::span<const float> boxes = k.input_as<float>(1);
  T* y = k.output_as<T>().data();
  for (size_t at = 0; at < boxes.size() && shape[1] > 0; at += 5) {
    const T* plane = x + checked_image(boxes[at], shape[0]) * shape[1] * shape[2] * shape[3];
    const auto rows = bin_ranges(boxes[at + 2] * scale, boxes[at + 4] * scale, bins[0], shape[2]);
    const auto columns = bin_ranges(boxes[at + 1] * scale, boxes[at + 3] * scale, bins[1], shape[3]);
    announce_work(static_cast<double>(shape[1] * shape[2] * shape[3]));
    for (int64_t c = 0; c < shape[1]; ++c, plane += shape[2] * shape[3]) {
      for (const auto& [top, bottom] : rows) {
        for (const auto& [left, right] : columns) {
          pace(1 + (bottom - top) * (right - left));
          T best = top < bottom && left < right ? -INFINITY : 0;
          for (int64_t i = top; i < bottom; ++i) {
            for (int64_t j = left; j < right; ++j) best = std::max(best, plane[i * shape[3] + j]);
          }
          *y++ = best;
        }
      }
    }
  }
}

void max_roi_pool(KernelCall& k) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { pool_regions<T>(k); });
}

void infer_non_max_suppression(Inference& in) {
  in.set_output(0, DType::kInt64, {Dim::unknown(), 3});
  const Dims& scores = in.shape_of_rank(1, 3);
  expect_shape(in, 0, "boxes", {scores[0], scores[2], 4});
}

/// The boxes kept so far, a list for each coordinate, so that a candidate meets several at once.
class KeptBoxes {
 public:
  KeptBoxes(bool centred, float threshold) : centred_(centred), threshold_(threshold) {}

  int64_t size() const { return std::ssize(area_); }

  /// Keeps the box unless it overlaps a kept one by more than the threshold.
  bool offer(const float* box) {
    float low[2];
    float high[2];
    for (int i = 0; i < 2; ++i) {
      low[i] = centred_ ? box[i] - box[i + 2] / 2 : std::min(box[i], box[i + 2]);
      high[i] = centred_ ? box[i] + box[i + 2] / 2 : std::max(box[i], box[i + 2]);
    }
    const float area = (high[0] - low[0]) * (high[1] - low[1]);
    constexpr int64_t kBlock = 32;
    if (size() > 8 * kBlock) announce_work(static_cast<double>(size()));
    float ratios[kBlock];
    for (int64_t first = 0; first < size(); first += kBlock) {
      const int64_t count = std::min(kBlock, size() - first);
      vector_loop(count, [&](int64_t i) {
        const auto overlap = [&](int axis) {
          const float other_low = low_[axis][first + i];
          const float other_high = high_[axis][first + i];
          const float length = (high[axis] < other_high ? high[axis] : other_high) -
                               (low[axis] > other_low ? low[axis] : other_low);
          return (length + std::abs(length)) / 2;
        };
        const float shared = overlap(0) * overlap(1);
        ratios[i] = shared / (area + area_[first + i] - shared);
      });
      if (std::any_of(ratios, ratios + count, [&](float ratio) { return ratio > threshold_; })) return false;
    }
    for (int i = 0; i < 2; ++i) {
      low_[i].push_back(low[i]);
      high_[i].push_back(high[i]);
    }
    area_.push_back(area);
    return true;
  }

 private:
  bool centred_;
  float threshold_;
  std::vector<float> low_[2], high_[2], area_;
};

template <class T>
std::optional<T> optional_scalar(KernelCall& k, size_t input) {
  if (!k.has_input(input) || k.input(input).size() == 0) return std::nullopt;
  if (k.input(input).size() != 1)
    fail("input {} must be one number but is {}", input, describe(k.input(input)));
  return k.input_as<T>(input)[0];
}

void non_max_suppression(KernelCall& k) {
  const Shape& shape = k.input(1).shape();
  const int64_t count = shape[2];
  const float* boxes = k.input_as<float>(0).data();
  const float* scores = k.input_as<float>(1).data();
  const int64_t limit = optional_scalar<int64_t>(k, 2).value_or(0);
  const float overlap = optional_scalar<float>(k, 3).value_or(0);
  const std::optional<float> least_score = optional_scalar<float>(k, 4);
  if (!(overlap >= 0 && overlap <= 1)) fail("iou_threshold must be from 0 to 1 but is {}", overlap);
  const bool centred = k.get_bool("center_point_box");

  std::vector<Ints> chosen(count == 0 ? 0 : shape[0] * shape[1]);
  k.threads().for_ranges(std::ssize(chosen), 8 * count, [&](int64_t begin, int64_t end) {
    // A heap of scores with negated indices: among equals, the lowest index comes first.
    std::vector<std::pair<float, int64_t>> heap;
    for (int64_t list = begin; list < end; ++list) {
      const int64_t image = list / shape[1];
      heap.clear();
      for (int64_t i = 0; i < count; ++i) {
        pace(4);
        const float score = scores[list * count + i];
        if (!least_score || score > *least_score)
          heap.emplace_back(std::isnan(score) ? -INFINITY : score, -i);
      }
      std::make_heap(heap.begin(), heap.end(), paced());
      for (KeptBoxes kept(centred, overlap); !heap.empty() && kept.size() < limit; heap.pop_back()) {
        std::pop_heap(heap.begin(), heap.end());
        pace(64);
        const int64_t box = -heap.back().second;
        if (kept.offer(boxes + 4 * (image * count + box)))
          chosen[list].insert(chosen[list].end(), {image, list % shape[1], box});
      }
    }
  });
  Ints all;
  for (const Ints& part : chosen) all.insert(all.end(), part.begin(), part.end());
  k.set_output(0, Tensor::of({std::ssize(all) / 3, 3}, all));
}

Op roi_align_op(const char* transformation) {
  return Op("RoiAlign")
      .inputs(3)
      .attribute("mode", "avg")
      .attribute("coordinate_transformation_mode", transformation)
      .attribute("output_height", 1)
      .attribute("output_width", 1)
      .attribute("sampling_ratio", 0)
      .attribute("spatial_scale", 1.0)
      .infer(infer_roi_align)
      .reference(roi_align);
}

}  // namespace

void add_detection(Registry& registry) {
  registry.add(roi_align_op("output_half_pixel").since(10));
  registry.add(roi_align_op("half_pixel").since(16));
  registry.add(Op("MaxRoiPool")
                   .inputs(2)
                   .required("pooled_shape")
                   .attribute("spatial_scale", 1.0)
                   .infer(infer_max_roi_pool)
                   .reference(max_roi_pool));
  registry.add(Op("NonMaxSuppression")
                   .since(10)
                   .inputs(2, 5)
                   .attribute("center_point_box", 0)
                   .infer(infer_non_max_suppression)
                   .reference(non_max_suppression));
}

}  // namespace tensorgraft
