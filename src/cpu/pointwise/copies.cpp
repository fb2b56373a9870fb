// Operators that copy, and here read their inputs as they lie.

#include <algorithm>
#include <array>

#include "core/arrays/dtypes.h"
#include "core/arrays/loop_nest.h"
#include "core/memory/memory.h"
#include "cpu/lowering.h"
#include "ops/inference.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/movement/index_positions.h"
#include "ops/size_operands.h"
#include "runtime/plan/slot_value.h"

namespace tensorgraft {
namespace {

/// Joins many short rows, as of the channels of images, in one pass that writes each row whole. False unless
/// every input lies as the output does.
bool emit_joined_rows(Binder& b, const Array& output, int axis) {
  constexpr int64_t kLeastRows = 64;
  const Ints order = output.order();
  const int64_t row = output.shape[axis] * output.strides[axis];
  const int64_t rows = output.size() / row;
  if (rows < kLeastRows || output.shape[axis] == 1) return false;
  const auto element_bytes = static_cast<int64_t>(size_of(output.dtype));
  std::vector<std::pair<Place, int64_t>> pieces;
  for (size_t i = 0; i < b.call().input_count(); ++i) {
    const Array& input = b.input(i);
    if (input.size() == 0) continue;
    const int64_t bytes = input.size() / rows * element_bytes;
    if (bytes < static_cast<int64_t>(kAlignment) || !input.has_strides(strides_in_order(input.shape, order)))
      return false;
    pieces.emplace_back(input.place, bytes);
  }
  b.emit([pieces = std::move(pieces), out = output.place, rows, row, element_bytes](const Frame& frame) {
    frame.threads().for_ranges(rows, row, [&](int64_t begin, int64_t end) {
      std::byte* to = frame.at<std::byte>(out) + begin * row * element_bytes;
      for (int64_t i = begin; i < end; ++i) {
        for (const auto& [place, bytes] : pieces)
          to = std::copy_n(frame.at<std::byte>(place) + i * bytes, bytes, to);
      }
    });
  });
  return true;
}

bool bind_concat(Binder& b) {
  const size_t count = b.call().input_count();
  size_t largest = 0;
  for (size_t i = 1; i < count; ++i) {
    if (b.input(i).size() > b.input(largest).size()) largest = i;
  }
  const int axis = normalize_axis(b.call().get_int("axis"), b.input(largest).rank());
  Array part = b.output_in_order(0, b.input(largest).order());
  if (emit_joined_rows(b, part, axis)) return true;
  for (size_t i = 0; i < count; ++i) {
    const Array& input = b.input(i);
    if (input.size() == 0) continue;
    part.shape[axis] = input.shape[axis];
    b.copy(input, part);
    part.place.offset += input.shape[axis] * part.strides[axis] * static_cast<int64_t>(size_of(part.dtype));
  }
  return true;
}

/// `count` elements along an axis, `step` apart from `first` on.
Array part_along(Array array, int axis, int64_t first, int64_t count, int64_t step = 1) {
  array.place.offset += first * array.strides[axis] * static_cast<int64_t>(size_of(array.dtype));
  array.shape[axis] = count;
  array.strides[axis] *= step;
  return array;
}

/// What a Pad adds before each axis.
Ints leading_pads(const Inference& pad) {
  const Ints given = to_ints(list_operand(pad, "pads", 1, 11).value_or(Dims()));
  const Ints axes = pad.has_input(3) ? pad.ints(3) : first_axes(pad.rank(0));
  Ints before(pad.rank(0));
  for (size_t i = 0; i < axes.size(); ++i) before[normalize_axis(axes[i], pad.rank(0))] = given[i];
  return before;
}

/// Copies the input to the middle of the output, and then fills the margins of one axis after another.
bool bind_pad(Binder& b) {
  const Inference& call = b.call();
  const Array& input = b.input(0);
  const std::string& mode = call.get_string("mode");
  const bool is_constant = mode == "constant";
  const bool has_value = call.has_input(2) && b.input(2).size() > 0;
  if (call.version() < 11 || input.size() == 0 || bits_of(input.dtype) < 8 ||
      (has_value && b.input(2).dtype != input.dtype) || (!is_constant && mode != "reflect" && mode != "edge"))
    return false;
  const Ints before = leading_pads(call);
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t after = b.output_shape()[axis] - input.shape[axis] - before[axis];
    const bool reflects_twice = mode == "reflect" && std::max(before[axis], after) >= input.shape[axis];
    if (std::min(before[axis], after) < 0 || reflects_twice) return false;
  }
  Array value;
  if (is_constant) value = has_value ? b.input(2) : b.hold({Tensor::zeros(input.dtype, {})});
  value.strides.assign(input.rank(), 0);

  const Ints order = input.order();
  Array written = b.output_in_order(0, order);
  for (int axis = 0; axis < input.rank(); ++axis)
    written = part_along(written, axis, before[axis], input.shape[axis]);
  b.copy(input, written);
  for (auto next = order.rbegin(); next != order.rend(); ++next) {
    const auto axis = static_cast<int>(*next);
    const int64_t last = input.shape[axis] - 1;
    const auto fill = [&](int64_t first, int64_t count, int64_t edge) {
      const Array mirrored = mode == "edge" ? part_along(written, axis, edge, count, 0)
                                            : part_along(written, axis, 2 * edge - first, count, -1);
      b.copy(is_constant ? value : mirrored, part_along(written, axis, first, count));
    };
    fill(-before[axis], before[axis], 0);
    fill(last + 1, b.output_shape()[axis] - before[axis] - last - 1, last);
    written = part_along(written, axis, -before[axis], b.output_shape()[axis]);
  }
  return true;
}

/// DepthToSpace and SpaceToDepth, between images that lie channels-last.
template <bool kToSpace>
bool bind_block_shuffle(Binder& b) {
  // The copy moves this many channels at a time, or turns tiles that are as wide.
  constexpr int64_t kFewestChannels = 8;
  const Array& input = b.input(0);
  const Ints& spacious = kToSpace ? b.output_shape() : input.shape;
  const std::string& mode = b.call().get_string("mode");
  if (input.strides[1] != 1 || spacious[1] < kFewestChannels || bits_of(input.dtype) < 8 ||
      (mode != "DCR" && mode != "CRD"))
    return false;
  const Array output = b.output_in_order(0, channels_last(4));
  const int64_t block = b.call().get_int("blocksize");
  // Both are seen as [image, channel, row of blocks, column of blocks, row in a block, column in a block].
  Array space = kToSpace ? output : input;
  Array depth = kToSpace ? input : output;
  const Ints s = space.strides;
  const Ints d = depth.strides;
  const int64_t channels = spacious[1];
  space.shape = depth.shape = {spacious[0], channels, spacious[2] / block, spacious[3] / block, block, block};
  space.strides = {s[0], s[1], s[2] * block, s[3] * block, s[2], s[3]};
  depth.strides = mode == "DCR" ? Ints{d[0], 1, d[2], d[3], block * channels, channels}
                                : Ints{d[0], block * block, d[2], d[3], block, 1};
  kToSpace ? b.copy(depth, space) : b.copy(space, depth);
  return true;
}

/// One run of a GatherElements. The steps are those of the data and of the indices along the run, and that of
/// the data along the axis.
template <class Index>
void pick_run(const float* data, const Index* indices, std::array<int64_t, 3> steps, int axis, int64_t size,
              float* out, int64_t length) {
  for (int64_t i = 0; i < length; ++i) {
    int64_t position = indices[i * steps[1]];
    if (static_cast<uint64_t>(position) >= static_cast<uint64_t>(size)) [[unlikely]]
      position = checked_position(position, axis, size);
    out[i] = data[i * steps[0] + position * steps[2]];
  }
}

/// Reads both inputs as they lie, so that indices which an Expand repeats for each head are not copied.
bool bind_gather_elements(Binder& b) {
  const Array& data = b.input(0);
  const Array& indices = b.input(1);
  const bool is_wide = indices.dtype == DType::kInt64;
  if (data.dtype != DType::kFloat32 || data.size() == 0 || (!is_wide && indices.dtype != DType::kInt32))
    return false;
  const int axis = normalize_axis(b.call().get_int("axis"), data.rank());
  Ints strides = data.strides;
  strides[axis] = 0;
  const Array output = b.dense_output();
  b.emit([=, nest = LoopNest(output.shape, {strides, indices.strides, output.strides})](const Frame& frame) {
    const std::array steps = {nest.inner_stride(0), nest.inner_stride(1), data.strides[axis]};
    frame.threads().for_ranges(nest.size(), 2, [&](int64_t begin, int64_t end) {
      nest.for_each_run(begin, end, [&](const int64_t* offsets, int64_t length) {
        const auto pick = [&](const auto* given) {
          pick_run(frame.at(data.place) + offsets[0], given + offsets[1], steps, axis, data.shape[axis],
                   frame.at(output.place) + offsets[2], length);
        };
        is_wide ? pick(frame.at<int64_t>(indices.place)) : pick(frame.at<int32_t>(indices.place));
      });
    });
  });
  return true;
}

}  // namespace

void add_copies_steps(StepTable& table) {
  table.add<bind_concat>("Concat");
  table.add<bind_gather_elements>("GatherElements");
  table.add<bind_pad>("Pad");
  table.add<bind_block_shuffle<true>>("DepthToSpace");
  table.add<bind_block_shuffle<false>>("SpaceToDepth");
}

}  // namespace tensorgraft
