#include "ops/onnx/images/window.h"

#include <algorithm>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/size_assumptions.h"

namespace tensorgraft {
namespace {

enum class AutoPad { kNotSet, kSameUpper, kSameLower, kValid };

/// A list attribute of `count` entries, each `least` unless given. The upper bound keeps products in range.
Ints per_axis(const Call& call, std::string_view name, size_t count, int64_t least) {
  if (!call.has(name) || call.get_ints(name).empty()) return Ints(count, least);
  const Ints& values = call.get_ints(name);
  if (values.size() != count) {
    fail(ErrorKind::kInvalidModel, "attribute '{}' must have {} entries but is {}", name, count,
         to_string(values));
  }
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) {
      fail(ErrorKind::kInvalidModel, "attribute '{}' must have entries from {} to 2^31 - 1 but is {}", name,
           least, to_string(values));
    }
  }
  return values;
}

struct Settings {
  Settings(const Call& call, size_t axes)
      : strides(per_axis(call, "strides", axes, 1)), dilations(per_axis(call, "dilations", axes, 1)) {
    if (call.has("auto_pad") && !call.get_string("auto_pad").empty()) {
      auto_pad = AutoPad{choice_attribute(call, "auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"})};
    }
    const Ints pads = auto_pad == AutoPad::kNotSet ? per_axis(call, "pads", 2 * axes, 0) : Ints(2 * axes);
    pads_begin.assign(pads.begin(), pads.begin() + axes);
    pads_end.assign(pads.begin() + axes, pads.end());
  }

  bool is_same() const { return auto_pad == AutoPad::kSameUpper || auto_pad == AutoPad::kSameLower; }

  /// The distance from the first tap to just past the last.
  Dim extent(size_t axis, const Dim& kernel) const {
    if (kernel.is_constant() && (kernel.value() < 1 || kernel.value() > INT32_MAX)) {
      fail("the kernel's size along spatial axis {} cannot be {}", axis, kernel.value());
    }
    return (kernel - 1) * dilations[axis] + 1;
  }

  void share_padding(size_t axis, int64_t total) {
    const int64_t shared = std::max<int64_t>(total, 0);
    pads_begin[axis] = auto_pad == AutoPad::kSameUpper ? shared / 2 : shared - shared / 2;
    pads_end[axis] = total - pads_begin[axis];
  }

  Window window(IntSpan kernel, IntSpan input, Ints output) && {
    return {{kernel.begin(), kernel.end()},
            std::move(strides),
            std::move(dilations),
            std::move(pads_begin),
            std::move(pads_end),
            {input.begin(), input.end()},
            std::move(output)};
  }

  AutoPad auto_pad = AutoPad::kNotSet;
  Ints strides, dilations, pads_begin, pads_end;
};

/// The length of a transposed convolution's output before its padding is cut off.
Dims uncut_sizes(const Call& call, const Settings& settings, std::span<const Dim> input,
                 std::span<const Dim> kernel) {
  const Ints extra = per_axis(call, "output_padding", input.size(), 0);
  Dims sizes;
  for (size_t i = 0; i < input.size(); ++i) {
    sizes.push_back((input[i] - 1) * settings.strides[i] + extra[i] + settings.extent(i, kernel[i]));
  }
  return sizes;
}

bool has_output_shape(const Call& call) {
  return call.has("output_shape") && !call.get_ints("output_shape").empty();
}

}  // namespace

Dims sliding_sizes(const Call& call, std::span<const Dim> input, std::span<const Dim> kernel) {
  const Settings settings(call, input.size());
  const bool ceil_mode =
      settings.auto_pad == AutoPad::kNotSet && call.has("ceil_mode") && call.get_bool("ceil_mode");
  Dims sizes;
  for (size_t i = 0; i < input.size(); ++i) {
    const int64_t stride = settings.strides[i];
    const Dim extent = settings.extent(i, kernel[i]);
    if (settings.is_same()) {
      sizes.push_back(ceil_div(input[i], stride));
      continue;
    }
    // Where the last window may start, counted from the end of the input. Rounding up never starts one in
    // the padding.
    Dim last_start = settings.pads_end[i] - extent;
    if (ceil_mode) last_start = min(last_start + (stride - 1), -1);
    const Dim room = input[i] + settings.pads_begin[i] + last_start;
    Dim size = floor_div(room, stride) + 1;
    // ONNX Runtime and ONNX's shape inference round towards zero, and so pool an image that is smaller than
    // the window by less than a stride.
    const bool may_overhang = !ceil_mode && stride > 1 && call.op().type.ends_with("Pool") &&
                              !(room - input[i] + 1).is_non_negative();
    if (may_overhang && !assume_within(room + 1, 1, INT64_MAX))
      size = max(size, min(ceil_div(room, stride) + 1, min(input[i], 1)));
    if (size.is_constant() && size.value() < (input[i] == 0 ? 0 : 1)) {
      fail("a window of size {} does not fit in spatial axis {}, whose size with padding is {}",
           extent.text(), i, (input[i] + settings.pads_begin[i] + settings.pads_end[i]).text());
    }
    sizes.push_back(size);
  }
  return sizes;
}

Dims transposed_sizes(const Call& call, std::span<const Dim> input, std::span<const Dim> kernel) {
  const Settings settings(call, input.size());
  Dims sizes = uncut_sizes(call, settings, input, kernel);
  if (has_output_shape(call)) {
    // Some exporters put the batch and the channels in front.
    const bool whole = call.get_ints("output_shape").size() == input.size() + 2;
    const Ints given = per_axis(call, "output_shape", input.size() + (whole ? 2 : 0), whole ? -1 : 0);
    sizes = to_dims(IntSpan(given).last(input.size()));
  } else {
    for (size_t i = 0; i < input.size(); ++i) {
      sizes[i] = settings.is_same() ? input[i] * settings.strides[i]
                                    : sizes[i] - settings.pads_begin[i] - settings.pads_end[i];
    }
  }
  for (const Dim& size : sizes) {
    if (size.is_constant() && size.value() < 0) fail("the output would have sizes {}", to_string(sizes));
  }
  return sizes;
}

Window sliding_window(const Call& call, IntSpan input, IntSpan kernel) {
  Settings settings(call, input.size());
  Ints output = to_ints(sliding_sizes(call, to_dims(input), to_dims(kernel)));
  for (size_t i = 0; settings.is_same() && i < input.size(); ++i) {
    const int64_t reach = (output[i] - 1) * settings.strides[i] + settings.extent(i, kernel[i]).value();
    settings.share_padding(i, std::max<int64_t>(reach - input[i], 0));
  }
  return std::move(settings).window(kernel, input, std::move(output));
}

Window conv_window(const Call& call, IntSpan x_shape, IntSpan w_shape) {
  return sliding_window(call, x_shape.subspan(2), w_shape.subspan(2));
}

Window pool_window(const Call& call, IntSpan x_shape) {
  // Each tap costs time and memory, even one that can only fall in the padding.
  constexpr int64_t kMostSpareTaps = 1 << 20;
  const Ints kernel = kernel_shape(call, x_shape.size() - 2);
  if (element_count(kernel) > element_count(x_shape.subspan(2)) + kMostSpareTaps) {
    fail(ErrorKind::kUnsupported,
         "the window {} is larger than the image {} by over {} elements, which is the limit",
         to_string(kernel), to_string(x_shape.subspan(2)), kMostSpareTaps);
  }
  return sliding_window(call, x_shape.subspan(2), kernel);
}

Window conv_transpose_window(const Call& call, IntSpan x_shape, IntSpan w_shape) {
  const Dims input = to_dims(x_shape.subspan(2));
  const Dims kernel = to_dims(w_shape.subspan(2));
  Settings settings(call, input.size());
  Ints output = to_ints(transposed_sizes(call, input, kernel));
  if (settings.is_same() || has_output_shape(call)) {
    const Ints uncut = to_ints(uncut_sizes(call, settings, input, kernel));
    for (size_t i = 0; i < input.size(); ++i) settings.share_padding(i, uncut[i] - output[i]);
  }
  return std::move(settings).window(w_shape.subspan(2), x_shape.subspan(2), std::move(output));
}

Ints kernel_shape(const Call& call, size_t axes) {
  if (call.get_ints("kernel_shape").empty())
    fail(ErrorKind::kInvalidModel, "attribute 'kernel_shape' is empty");
  return per_axis(call, "kernel_shape", axes, 1);
}

Op& with_window_attributes(Op& op) {
  return op.attribute("auto_pad", "NOTSET")
      .optional("pads", Op::kInts)
      .optional("strides", Op::kInts)
      .optional("dilations", Op::kInts);
}

WindowTaps::WindowTaps(const Window& window) : window_(&window), taps_(element_count(window.kernel)) {}

int64_t WindowTaps::piece_size(const Window& window) {
  return std::clamp<int64_t>(32768 / element_count(window.kernel), 1, 128);
}

void WindowTaps::select(int64_t first, int64_t count) {
  const Window& w = *window_;
  count_ = count;
  offsets_.assign(element_count(Ints{taps_, count}), 0);
  Ints starts(count);
  int64_t input_stride = 1;
  int64_t output_stride = 1;
  int64_t kernel_stride = 1;
  for (size_t axis = w.input.size(); axis-- > 0;) {
    for (int64_t i = 0; i < count; ++i) {
      starts[i] = (first + i) / output_stride % w.output[axis] * w.strides[axis] - w.pads_begin[axis];
    }
    const int64_t size = w.input[axis];
    const int64_t padded = size + w.pads_end[axis];
    for (int64_t tap = 0; tap < taps_; ++tap) {
      pace(count + 16);
      const int64_t shift = tap / kernel_stride % w.kernel[axis] * w.dilations[axis];
      int64_t* row = offsets_.data() + tap * count;
      for (int64_t i = 0; i < count; ++i) {
        const int64_t at = starts[i] + shift;
        if (at < 0 || at >= size) {
          row[i] = std::min(row[i], at < padded ? kPadding : kOverhang);
        } else if (row[i] >= 0) {
          row[i] += at * input_stride;
        }
      }
    }
    input_stride *= size;
    output_stride *= w.output[axis];
    kernel_stride *= w.kernel[axis];
  }
}

}  // namespace tensorgraft
