// Resize and Upsample of an image that lies channels-last, which it stays.

#include <algorithm>
#include <array>

#include "core/memory/memory.h"
#include "cpu/low_precision/codings.h"
#include "cpu/lowering.h"
#include "kernels/conv/window_math.h"
#include "ops/onnx/images/resize_geometry.h"

namespace tensorgraft {
namespace {

Stencils unchanged(int64_t size) {
  Stencils stencils;
  stencils.reserve(size, 1);
  for (int64_t i = 0; i < size; ++i) stencils.add(Taps{{i, 1}});
  return stencils;
}

void append_runs(std::span<const Tap> taps, int64_t length, std::vector<BlendedRun>& runs) {
  for (const Tap& tap : taps) runs.push_back({tap.offset * length, static_cast<float>(tap.weight)});
}

/// Each output line is a blend of input lines, which is then resampled along itself a whole pixel at a time.
class PixelSampler {
 public:
  PixelSampler(const KernelCall& k, int64_t channels)
      : channels_(channels), outside_(k.get_float("extrapolation_value")) {
    std::vector<std::optional<Stencils>> stencils = resize_stencils(k);
    for (size_t axis = 0; axis < stencils.size(); ++axis) {
      if (axis == 1) continue;
      sizes_.push_back(k.input().shape()[axis]);
      axes_.push_back(stencils[axis] ? std::move(*stencils[axis]) : unchanged(sizes_.back()));
    }
    for (int64_t x = 0; x < axes_.back().size(); ++x) {
      append_runs(axes_.back()[x], channels_, columns_);
      starts_.push_back(std::ssize(columns_));
    }
  }

  /// Writes output pixels `begin` to `end`. Uses `thread_scratch`.
  void sample(const float* in, float* out, int64_t begin, int64_t end) const {
    const int64_t length = axes_.back().size();
    const int64_t line_floats = sizes_.back() * channels_;
    Taps taps;
    std::vector<BlendedRun> lines;
    for (int64_t line = begin / length; line * length < end; ++line) {
      find_lines(line, taps);
      const int64_t first = std::max<int64_t>(0, begin - line * length);
      const int64_t count = std::min(length, end - line * length) - first;
      float* to = out + (line * length + first) * channels_;
      if (taps.empty()) {
        std::fill_n(to, count * channels_, outside_);
        continue;
      }
      const float* source = in + taps[0].offset * line_floats;
      if (taps.size() > 1) {
        lines.clear();
        append_runs(taps, line_floats, lines);
        auto* blend = reinterpret_cast<float*>(thread_scratch(line_floats * sizeof(float)));
        blend_runs(in, lines.data(), std::array<int64_t, 2>{0, std::ssize(lines)}, line_floats, outside_,
                   blend);
        source = blend;
      }
      blend_runs(source, columns_.data(), IntSpan(starts_).subspan(first, count + 1), channels_, outside_,
                 to);
    }
  }

  /// The same for bytes, if each output pixel is a copy of one input pixel.
  void sample(const uint8_t* in, uint8_t* out, int64_t begin, int64_t end) const {
    const int64_t length = axes_.back().size();
    Taps taps;
    for (int64_t line = begin / length; line * length < end; ++line) {
      find_lines(line, taps);
      const uint8_t* source = in + taps[0].offset * sizes_.back() * channels_;
      for (int64_t i = std::max(begin, line * length); i < std::min(end, (line + 1) * length); ++i)
        std::copy_n(source + columns_[i - line * length].offset, channels_, out + i * channels_);
    }
  }

 private:
  /// The input lines that an output line is made from.
  void find_lines(int64_t line, Taps& taps) const {
    int64_t inner = 1;
    for (size_t axis = 0; axis + 1 < axes_.size(); ++axis) inner *= axes_[axis].size();
    taps.assign(1, {0, 1});
    for (size_t axis = 0; axis + 1 < axes_.size(); ++axis) {
      inner /= axes_[axis].size();
      extend_taps(taps, axes_[axis][line / inner % axes_[axis].size()], sizes_[axis]);
    }
  }

  int64_t channels_;
  float outside_;
  Ints sizes_;
  std::vector<Stencils> axes_;
  std::vector<BlendedRun> columns_;  ///< The taps along the last axis.
  Ints starts_ = {0};
};

/// Whether the channels stay as they are. Equal counts do not show that: a scale a little above 1 keeps the
/// count.
bool keeps_channels(Binder& b) {
  const Inference& call = b.call();
  if (b.output_shape()[1] != b.input(0).shape[1] ||
      call.get_string("keep_aspect_ratio_policy") != "stretch" ||
      call.get_string("coordinate_transformation_mode") == "tf_crop_and_resize") {
    return false;
  }
  const size_t scales_at = call.version() < 11 ? 1 : 2;
  std::vector<float> scales;
  if (call.has("scales")) {
    scales = call.get_floats("scales");
  } else if (b.input(scales_at).dtype != DType::kUndefined && b.input(scales_at).size() > 0) {
    scales = to_vector<float>(*call.constant(scales_at));
  }
  const int rank = b.input(0).rank();
  const Ints axes =
      call.has("axes") && !call.get_ints("axes").empty() ? call.get_ints("axes") : row_major(rank);
  for (size_t i = 0; i < scales.size(); ++i) {
    if (normalize_axis(axes[i], rank) == 1 && scales[i] != 1) return false;
  }
  return true;
}

PixelSampler sampler_for(Binder& b) {
  const Inference& call = b.call();
  // Only the scales and sizes are read, and inference has asked for those.
  const size_t scales_at = call.version() < 11 ? 1 : 2;
  std::vector<Datum> operands(call.input_count());
  for (size_t i = 0; i < operands.size(); ++i) {
    if (!call.has_input(i)) continue;
    const Array& input = b.input(i);
    operands[i] = i >= scales_at && input.size() > 0 ? call.constant(i).value()
                                                     : Tensor::borrow(input.dtype, input.shape, nullptr);
  }
  const Type type = Type::of(b.input(0).dtype, to_dims(b.output_shape()));
  Datum unused;
  Evaluator evaluator;
  return {KernelCall(call, operands, {&type, 1}, {&unused, 1}, evaluator), b.input(0).shape[1]};
}

bool bind_resize(Binder& b) {
  // With fewer, finding a pixel's taps costs more than the copies to channels-first and back.
  constexpr int64_t kLeastChannels = 8;
  const Array& x = b.input(0);
  const bool picks_bytes = is_bytes(x.dtype) && resizes_to_nearest(b.call());
  if ((x.dtype != DType::kFloat32 && !picks_bytes) || x.rank() < 3 || x.size() == 0 ||
      x.shape[1] < kLeastChannels || x.strides[1] != 1 || !keeps_channels(b)) {
    return false;
  }
  const Ints order = channels_last(x.rank());
  const Place in = b.input_in_order(0, order).place;
  const Array y = b.output_in_order(0, order);
  b.emit([sampler = sampler_for(b), in, y](const Frame& frame) {
    frame.threads().for_ranges(y.size() / y.shape[1], y.shape[1], [&](int64_t begin, int64_t end) {
      if (is_bytes(y.dtype))
        return sampler.sample(frame.at<uint8_t>(in), frame.at<uint8_t>(y.place), begin, end);
      sampler.sample(frame.at(in), frame.at(y.place), begin, end);
    });
  });
  return true;
}

}  // namespace

void add_resize_steps(StepTable& table) {
  table.add<bind_resize>("Resize");
  table.add<bind_resize>("Upsample");
}

}  // namespace tensorgraft
