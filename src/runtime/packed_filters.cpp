#include "runtime/packed_filters.h"

#include <algorithm>
#include <cstring>

#include "core/strided_copy.h"
#include "runtime/pixel_table.h"

namespace tensorgraft {
namespace {

/// Copies the first input, channels-last, with its last axis padded by zeros. The taps along that axis are
/// then contiguous, and `window` is changed to read them as one.
Place pad_lines(Binder& b, Window& window) {
  const Array& x = b.input(0);
  const int64_t before = window.pads_begin.back();
  const int64_t reach = (window.output.back() - 1) * window.strides.back() + window.kernel.back();
  Ints shape = x.shape;
  shape.back() = std::max(reach, before + shape.back());
  const size_t bytes = element_count(shape) * sizeof(float);
  const Place padded = b.scratch(bytes);
  if (shape != x.shape) b.emit([=](const Frame& frame) { std::memset(frame.at(padded), 0, bytes); });
  b.copy(x, {{x.dtype, x.shape, strides_in_order(shape, channels_last(x.rank()))},
             {padded.buffer, before * shape[1] * static_cast<int64_t>(sizeof(float))}});
  window.input.back() = shape.back();
  window.pads_begin.back() = 0;
  window.kernel.back() = 1;
  return padded;
}

Place channels_last_input(Binder& b) { return b.input_in_order(0, channels_last(b.input(0).rank())).place; }

}  // namespace

PackedFilters::PackedFilters(const FilterView& filters, WeightStore& store, const Threads& threads)
    : groups_(filters.shape[0]), group_outputs_(filters.shape[1]), group_inputs_(filters.shape[2]) {
  const auto rank = static_cast<int>(filters.shape.size());
  const int64_t depth = element_count(IntSpan(filters.shape).subspan(2));
  Ints order = row_major(rank);
  const bool is_depthwise = groups_ > 1 && group_inputs_ == 1 && group_outputs_ == 1;
  std::rotate(order.begin() + (is_depthwise ? 0 : 2), order.begin() + 3, order.end());
  const StridedCopy reorder(DType::kFloat32, filters.shape, filters.strides,
                            strides_in_order(filters.shape, order));
  if (is_depthwise) {
    std::byte* memory = store.reserve(groups_ * depth * sizeof(float));
    reorder(filters.data, memory);
    depthwise_ = reinterpret_cast<const float*>(memory);
    return;
  }
  Tensor taps_first(DType::kFloat32, filters.shape);
  reorder(filters.data, taps_first.bytes(), threads);
  for (int64_t group = 0; group < groups_; ++group) {
    const float* first = taps_first.data<float>().data() + group * group_outputs_ * depth;
    matrices_.push_back(store.pack({first, depth, group_outputs_, 1, depth}, threads));
  }
}

Epilogue PackedFilters::epilogue_of(const Output& output, const Frame& frame) const {
  return {1, frame.at(output.bias), frame.at(output.residual), groups_ * group_outputs_, output.activation};
}

void PackedFilters::emit(Binder& binder, Window window, const Output& output) const {
  const auto all_are = [](const Ints& values, int64_t wanted) {
    return std::all_of(values.begin(), values.end(), [&](int64_t value) { return value == wanted; });
  };
  binder.count_multiplies(binder.input(0).shape[0] * element_count(window.output) *
                          element_count(window.kernel) * groups_ * group_outputs_ * group_inputs_);
  if (depthwise_ != nullptr) {
    emit_depthwise(binder, std::move(window), output);
  } else if (all_are(window.kernel, 1) && all_are(window.strides, 1) && all_are(window.pads_begin, 0) &&
             window.input == window.output) {
    emit_pointwise(binder, output);
  } else {
    emit_gathered(binder, std::move(window), output);
  }
}

void PackedFilters::emit_depthwise(Binder& b, Window window, const Output& output) const {
  const int64_t width = window.kernel.back();
  const DepthwiseRun run = {width, window.strides.back(), element_count(window.kernel) / width, groups_,
                            depthwise_};
  const bool by_runs = window.dilations.back() == 1 && DepthwiseRun::supports(width, run.stride, groups_);
  b.emit([this, run, by_runs, table = PixelTable(std::move(window), b.input(0).shape[0], groups_, 0, groups_),
          in = channels_last_input(b), output](const Frame& frame) {
    const Epilogue epilogue = epilogue_of(output, frame);
    if (by_runs) {
      DepthwiseRun whole = run;
      whole.out = frame.at(output.place);
      return table.convolve_runs(frame.at(in), whole, epilogue, frame.threads());
    }
    table.for_each_group(frame.at(in), frame.at(output.place), frame.threads(),
                         [&](const WindowRows& rows, int64_t first) {
                           weigh_windows(rows, depthwise_, epilogue.at(first, 0));
                         });
  });
}

void PackedFilters::emit_pointwise(Binder& b, const Output& output) const {
  const int64_t channels = groups_ * group_inputs_;
  b.emit([this, in = channels_last_input(b), channels, pixels = b.input(0).size() / channels,
          output](const Frame& frame) {
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t column = group * group_outputs_;
      gemm(frame.at(in) + group * group_inputs_, channels, pixels, matrices_[group],
           frame.at(output.place) + column, groups_ * group_outputs_,
           epilogue_of(output, frame).at(0, column), frame.threads());
    }
  });
}

void PackedFilters::emit_gathered(Binder& b, Window window, const Output& output) const {
  // With few channels, as in a network's first layer, a tap is too short to be worth a pointer.
  constexpr int64_t kFewChannels = 8;
  const int64_t channels = groups_ * group_inputs_;
  const bool by_lines =
      groups_ == 1 && channels < kFewChannels && window.kernel.back() > 1 && window.dilations.back() == 1;
  const int64_t piece = channels * (by_lines ? window.kernel.back() : 1);
  const Place in = by_lines ? pad_lines(b, window) : channels_last_input(b);
  b.emit([this, table = PixelTable(std::move(window), b.input(0).shape[0], channels, 0, piece), in,
          output](const Frame& frame) {
    const auto locate = [&](int64_t first, int64_t count, const float** entries) {
      table.locate(frame.at(in), first, count, entries);
    };
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t column = group * group_outputs_;
      gemm({table.pixels(), table.taps(), locate, group * group_inputs_}, matrices_[group],
           frame.at(output.place) + column, groups_ * group_outputs_,
           epilogue_of(output, frame).at(0, column), frame.threads());
    }
  });
}

}  // namespace tensorgraft
