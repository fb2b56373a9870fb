// GroupNormalization and InstanceNormalization, of images that lie channels-first or channels-last, with the
// activation that follows.

#include <algorithm>
#include <cmath>

#include "cpu/fusions.h"
#include "kernels/vector/moments.h"
#include "kernels/vector/vector_math.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/group.h"
#include "ops/inference.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

/// A batch of images with its norm. Each image is cut into parts, which threads share. They do not depend on
/// the threads, so neither does the result.
struct NormedImages {
  int64_t count;
  int64_t channels;
  int64_t pixels;
  int64_t groups;
  int64_t parts;
  bool is_channels_last;
  bool has_scale_per_group;
  float epsilon;
  Activation activation;

  int64_t first_pixel(int64_t part) const { return pixels * part / parts; }
  int64_t offset(int64_t image, int64_t channel, int64_t pixel) const {
    return image * channels * pixels +
           (is_channels_last ? pixel * channels + channel : channel * pixels + pixel);
  }
};

/// One run's work on them.
class GroupNormRun {
 public:
  /// `memory` holds `bytes_needed`.
  GroupNormRun(const NormedImages& images, const float* in, std::byte* memory)
      : x_(images),
        in_(in),
        pivots_(reinterpret_cast<double*>(memory)),
        sums_(pivots_ + x_.count * x_.channels),
        terms_(reinterpret_cast<float*>(sums_ + 2 * x_.count * x_.parts * x_.channels)) {}

  static size_t bytes_needed(const NormedImages& x) {
    return x.count * x.channels * ((1 + 2 * x.parts) * sizeof(double) + 3 * sizeof(float));
  }

  void choose_pivots(int64_t image) const {
    const int64_t width = x_.channels / x_.groups;
    for (int64_t first = 0; first < x_.channels; first += width)
      std::fill_n(pivots_ + image * x_.channels + first, width, in_[x_.offset(image, first, 0)]);
  }

  void add_up(int64_t image, int64_t part) const {
    const MomentSums sums = sums_of(image, part);
    std::fill_n(sums.distances, 2 * x_.channels, 0.0);
    const int64_t first = x_.first_pixel(part);
    const int64_t pixels = x_.first_pixel(part + 1) - first;
    if (x_.is_channels_last)
      return add_moments_of_columns(in_ + x_.offset(image, 0, first), pixels, x_.channels, sums);
    for (int64_t c = 0; c < x_.channels; ++c)
      add_moments_of_row(in_ + x_.offset(image, c, first), pixels, sums.from(c));
  }

  void find_terms(int64_t image, const float* scale, const float* bias) const {
    const int64_t width = x_.channels / x_.groups;
    const auto count = static_cast<double>(width * x_.pixels);
    float* centers = terms_ + 3 * image * x_.channels;
    for (int64_t first = 0; first < x_.channels; first += width) {
      double distance = 0;
      double square = 0;
      for (int64_t part = 0; part < x_.parts; ++part) {
        const MomentSums sums = sums_of(image, part).from(first);
        for (int64_t i = 0; i < width; ++i) {
          distance += sums.distances[i];
          square += sums.squares[i];
        }
      }
      distance /= count;
      const double inverse = 1 / std::sqrt(std::max(square / count - distance * distance, 0.0) + x_.epsilon);
      const double pivot = pivots_[image * x_.channels + first];
      const auto center = static_cast<float>(pivot + distance);
      // A float misses a large mean by more than a small variance can bear.
      const double missed = pivot - center + distance;
      for (int64_t c = first; c < first + width; ++c) {
        const int64_t parameter = x_.has_scale_per_group ? first / width : c;
        const double factor = scale[parameter] * inverse;
        centers[c] = center;
        centers[x_.channels + c] = static_cast<float>(factor);
        centers[2 * x_.channels + c] = static_cast<float>(bias[parameter] - missed * factor);
      }
    }
  }

  void rescale(int64_t image, int64_t part, float* out) const {
    // So many results are still in the first-level cache when they are activated.
    constexpr int64_t kPiece = 2048;
    const float* centers = terms_ + 3 * image * x_.channels;
    const float* factors = centers + x_.channels;
    const float* offsets = factors + x_.channels;
    const int64_t end = x_.first_pixel(part + 1);
    const int64_t width = x_.is_channels_last ? x_.channels : 1;
    const int64_t step = divide_up(kPiece, width);
    for (int64_t c = 0; c < x_.channels; c += width) {
      for (int64_t pixel = x_.first_pixel(part); pixel < end; pixel += step) {
        const int64_t at = x_.offset(image, c, pixel);
        const int64_t pixels = std::min(step, end - pixel);
        x_.is_channels_last ? rescale_columns(in_ + at, out + at, pixels, width, centers, factors, offsets)
                            : rescale_row(in_ + at, out + at, pixels, centers[c], factors[c], offsets[c]);
        activate_rows(x_.activation, out + at, 1, pixels * width, 0);
      }
    }
  }

 private:
  MomentSums sums_of(int64_t image, int64_t part) const {
    double* distances = sums_ + 2 * (image * x_.parts + part) * x_.channels;
    return {pivots_ + image * x_.channels, distances, distances + x_.channels};
  }

  NormedImages x_;
  const float* in_;
  double* pivots_;
  double* sums_;
  float* terms_;  ///< Each image's centres, factors and offsets.
};

class GroupNormStep final : public Step {
 public:
  GroupNormStep(const Call& norm, Activation activation)
      : groups_(norm.has("num_groups") ? norm.get_int("num_groups") : 0),
        epsilon_(norm.get_float("epsilon")),
        activation_(activation) {}

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Array& input = b.input(0);
    NormedImages x = {
        .count = input.shape[0], .channels = input.shape[1], .epsilon = epsilon_, .activation = activation_};
    x.pixels = input.size() / x.count / x.channels;
    x.groups = groups_ > 0 ? groups_ : x.channels;
    x.is_channels_last = x.channels > 1 && (input.strides[1] == 1 || x.pixels == 1);
    x.has_scale_per_group = b.input(1).size() != x.channels;
    // A part has at least 16 KB, and enough of each channel to repay its sums. Two threads can halve them.
    const int64_t parts = std::min(x.pixels * x.channels >> 12, x.pixels / (x.is_channels_last ? 32 : 512));
    x.parts = std::max<int64_t>(std::min(parts, std::max<int64_t>(8, parts >> 4)) & ~1, 1);

    const Ints order = x.is_channels_last ? channels_last(input.rank()) : row_major(input.rank());
    const Array in = b.input_in_order(0, order);
    const Place scale = b.dense_input(1).place;
    const Place bias = b.dense_input(2).place;
    const Place memory = b.scratch(GroupNormRun::bytes_needed(x));
    b.emit([=, in = in.place, out = b.output_in_order(0, order, &in).place](const Frame& frame) {
      const GroupNormRun run(x, frame.at(in), frame.at<std::byte>(memory));
      const auto for_each = [&](int64_t parts, int64_t cost, auto work) {
        frame.threads().for_ranges(x.count * parts, cost, [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) work(i / parts, i % parts);
        });
      };
      const int64_t elements = x.channels * x.pixels / x.parts;
      for_each(1, x.channels, [&](int64_t image, int64_t) { run.choose_pivots(image); });
      for_each(x.parts, elements, [&](int64_t image, int64_t part) { run.add_up(image, part); });
      for_each(1, x.channels * (x.parts + 4),
               [&](int64_t image, int64_t) { run.find_terms(image, frame.at(scale), frame.at(bias)); });
      for_each(x.parts, elements,
               [&](int64_t image, int64_t part) { run.rescale(image, part, frame.at(out)); });
    });
    return true;
  }

 private:
  int64_t groups_;  ///< 0 for one to each channel.
  float epsilon_;
  Activation activation_;
};

std::unique_ptr<Step> lower_group_norm(Lowering& lowering) {
  return std::make_unique<GroupNormStep>(lowering, Activation());
}

}  // namespace

void find_activated_norm(Joining& j) {
  Node& norm = j.root();
  const Value* normed = norm.output();
  if (normed->type.dtype != DType::kFloat32) return;
  const auto& uses = normed->uses();
  const auto activated = std::find_if(uses.begin(), uses.end(), [&](const Use& use) {
    return use.node->input(0) == normed && use.node->op.domain.empty() && !use.node->is_return() &&
           activation_of(*use.node) && j.may_join(*use.node);
  });
  if (activated == uses.end()) return;
  if (uses.size() > 1) {
    j.match.refuse(describe_other_use(*normed, uses[activated == uses.begin() ? 1 : 0]));
  } else if (same_shape(normed, activated->node->output())) {
    j.members = {&norm, activated->node};
    j.inputs = norm.inputs();
  }
}

std::unique_ptr<Step> lower_activated_norm(Lowering& lowering) {
  const std::vector<Node*> members = members_of(lowering.node());
  return std::make_unique<GroupNormStep>(Call(*members[0]),
                                         activation_of(*members[1]).value_or(Activation()));
}

void add_group_norm_steps(StepTable& table) {
  table.add("GroupNormalization", lower_group_norm);
  table.add("InstanceNormalization", lower_group_norm);
}

}  // namespace tensorgraft
