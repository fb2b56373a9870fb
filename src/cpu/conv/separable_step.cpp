#include "cpu/conv/separable_step.h"

#include <algorithm>
#include <optional>

#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "cpu/conv/packed_filters.h"
#include "cpu/conv/planar_lines.h"
#include "cpu/conv/separable_split.h"
#include "kernels/conv/depthwise.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/vector/vector_math.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

/// One node of the block, packed.
struct Member {
  Member(const Lowering& l, size_t first_operand)
      : call(l),
        first_operand(first_operand),
        shape(l.constant(1)->shape()),
        filters(grouped_filters(*l.constant(1), l.get_int("group")), l.store(), l.threads()),
        activation(l.fused_activation()) {
    l.constant(1)->release();
  }

  const float* floats() const { return filters.floats().constant; }
  int64_t outputs() const { return shape[0]; }
  int64_t depth() const { return shape[1] * shape[2] * shape[3]; }
  /// `first` is where a panel starts.
  PackedMatrix columns(int64_t first, int64_t count) const {
    return {PackedMatrix(floats(), depth(), outputs()).panel(first), depth(), count};
  }

  Call call;
  size_t first_operand;
  Ints shape;
  PackedFilters filters;
  Activation activation;
};

bool has_panels(const std::optional<Member>& member) {
  return member && member->filters.form() == PackedFilters::Form::kPanels;
}

/// A member with the places of its other operands.
struct Stage {
  Stage() = default;
  Stage(const std::optional<Member>& from, Binder& b) {
    if (!from) return;
    member = &*from;
    bias = b.dense_input(member->first_operand + SeparableBlock::kBias).place;
    residual = b.input_in_order(member->first_operand + SeparableBlock::kResidual, channels_last(4)).place;
  }

  Epilogue epilogue(const Frame& frame, int64_t pixel, int64_t channel) const {
    const Epilogue whole = {.bias = frame.at(bias),
                            .residual = frame.at(residual),
                            .residual_stride = member->outputs(),
                            .activation = member->activation};
    return whole.at(pixel, channel);
  }

  const Member* member = nullptr;  ///< Null if the block lacks this stage.
  Place bias;
  Place residual;
};

/// The block for one size of input.
struct BoundBlock {
  /// What one task works on.
  struct Part {
    int64_t channel;
    int64_t channels;
    int64_t origin;  ///< The first input line that it reads.
    float* ring;
  };

  void run(const Frame& frame) const {
    frame.threads().for_each(split.bands * split.slices, [&](int64_t task) { run_task(frame, task); });
    if (narrowing.member != nullptr && !split.narrows)
      narrow(frame, frame.at(wide), 0, sizes.lines(), frame.threads());
    if (split.narrows && split.slices > 1) add_slices(frame);
  }

  int64_t output_floats() const { return sizes.lines() * sizes.window.output[1] * sizes.outputs; }

  void run_task(const Frame& frame, int64_t task) const {
    const int64_t begin = sizes.lines() * (task / split.slices) / split.bands;
    const int64_t end = sizes.lines() * (task / split.slices + 1) / split.bands;
    const int64_t line_floats = sizes.window.output[1] * sizes.channels;
    const int64_t ring_floats =
        round_up(split.ring_lines * sizes.window.input[1] * split.widest_slice, kAlignment);
    const int64_t step_floats = split.narrows ? round_up(split.step * line_floats, kAlignment) : 0;
    const size_t table_bytes =
        round_up(sizes.window.kernel[0] * static_cast<int64_t>(sizeof(float*)), kAlignment);
    std::byte* scratch = thread_scratch((ring_floats + step_floats) * sizeof(float) + table_bytes +
                                        (planar ? planar->scratch_bytes() : 0));
    const int64_t channel = split.first_channel(task % split.slices);
    const Part part = {channel, split.first_channel(task % split.slices + 1) - channel,
                       sizes.first_read(begin), reinterpret_cast<float*>(scratch)};
    std::byte* table = scratch + (ring_floats + step_floats) * sizeof(float);

    for (int64_t first = begin, made = 0; first < end; first += split.step) {
      const int64_t last = std::min(end, first + split.step);
      pace((last - first) * line_floats);
      if (widening.member != nullptr) {
        widen(frame, part, std::max(made, sizes.first_read(first)), sizes.end_read(last - 1),
              table + table_bytes);
        made = sizes.end_read(last - 1);
      }
      float* filtered = split.narrows ? part.ring + ring_floats : frame.at(wide) + first * line_floats;
      for (int64_t line = first; line < last; ++line)
        filter(frame, part, line, filtered + (line - first) * line_floats,
               reinterpret_cast<const float**>(table));
      if (split.narrows && split.slices == 1) narrow(frame, filtered, first, last, Threads());
      if (split.narrows && split.slices > 1) narrow_slice(frame, task % split.slices, filtered, first, last);
    }
  }

  float* in_ring(const Part& part, int64_t line) const {
    return part.ring + (line - part.origin) % split.ring_lines * sizes.window.input[1] * part.channels;
  }

  /// Makes the depthwise convolution's input lines `begin` to `end`.
  void widen(const Frame& frame, const Part& part, int64_t begin, int64_t end, std::byte* scratch) const {
    const Member& member = *widening.member;
    const Epilogue epilogue = widening.epilogue(frame, 0, part.channel);
    const int64_t length = sizes.window.input[1];
    for (int64_t line = begin, count = 0; line < end; line += count) {
      count = std::min(end - line, split.ring_lines - (line - part.origin) % split.ring_lines);
      float* to = in_ring(part, line);
      if (planar) {
        planar->convolve(frame.at(in), line * length, (line + count) * length,
                         member.columns(0, part.channels), to, epilogue, scratch);
        continue;
      }
      const float* from = frame.at(in) + line * length * member.depth();
      if (split.slices == 1) {
        member.filters.multiply(member.floats(), from, count * length, to, epilogue, Threads());
      } else {
        gemm(from, member.depth(), count * length, member.columns(part.channel, part.channels), to,
             part.channels, epilogue);
      }
    }
  }

  void filter(const Frame& frame, const Part& part, int64_t line, float* to, const float** inputs) const {
    const Window& w = sizes.window;
    const int64_t top = line % w.output[0] * w.strides[0] - w.pads_begin[0];
    const int64_t image = line / w.output[0] * w.input[0];
    const bool has_ring = widening.member != nullptr;
    for (int64_t y = top; y < top + w.kernel[0]; ++y) {
      inputs[y - top] = y < 0 || y >= w.input[0] ? nullptr
                        : has_ring               ? in_ring(part, image + y)
                                                 : frame.at(in) + (image + y) * w.input[1] * sizes.channels;
    }
    const DepthwiseLine job = {.width = w.kernel[1],
                               .step = w.strides[1],
                               .lines = w.kernel[0],
                               .channels = part.channels,
                               .weights = depthwise.member->floats() + part.channel,
                               .weight_stride = sizes.channels,
                               .inputs = inputs,
                               .input_stride = part.channels,
                               .length = w.input[1],
                               .first = -w.pads_begin[1],
                               .out = to + part.channel,
                               .out_stride = sizes.channels,
                               .pixels = w.output[1]};
    job.convolve(depthwise.epilogue(frame, line * w.output[1], part.channel));
  }

  void narrow(const Frame& frame, const float* from, int64_t begin, int64_t end,
              const Threads& threads) const {
    const int64_t length = sizes.window.output[1];
    const Member& member = *narrowing.member;
    member.filters.multiply(member.floats(), from, (end - begin) * length,
                            frame.at(out) + begin * length * sizes.outputs,
                            narrowing.epilogue(frame, begin * length, 0), threads);
  }

  /// The first slice's sum, which has the bias and the residual, goes to the output.
  void narrow_slice(const Frame& frame, int64_t slice, const float* from, int64_t begin, int64_t end) const {
    const PackedMatrix filters = narrowing.member->columns(0, sizes.outputs);
    const int64_t channel = split.first_channel(slice);
    const int64_t pixel = begin * sizes.window.output[1];
    const int64_t width = panel_width();
    float* to = slice == 0 ? frame.at(out) : frame.at(partial_sums) + (slice - 1) * output_floats();
    for (int64_t column = 0; column < sizes.outputs; column += width) {
      Epilogue epilogue = slice == 0 ? narrowing.epilogue(frame, pixel, column) : Epilogue();
      epilogue.activation = {};
      multiply_panel(
          {.a = from + channel,
           .a_stride = sizes.channels,
           .depth = split.first_channel(slice + 1) - channel,
           .b = filters.panel(column, channel),
           .b_stride = width,
           .next_b = column + width < sizes.outputs ? filters.panel(column + width, channel) : nullptr,
           .c = to + pixel * sizes.outputs + column,
           .c_stride = sizes.outputs,
           .rows = (end - begin) * sizes.window.output[1],
           .columns = std::min(width, sizes.outputs - column),
           .epilogue = epilogue});
    }
  }

  void add_slices(const Frame& frame) const {
    // Most of these floats come from another core's cache, which costs several times an addition.
    frame.threads().for_ranges(output_floats(), 4 * split.slices, [&](int64_t begin, int64_t end) {
      float* sum = frame.at(out) + begin;
      for (int64_t slice = 0; slice + 1 < split.slices; ++slice)
        combine(Arithmetic::kAdd, {sum}, {frame.at(partial_sums) + slice * output_floats() + begin}, sum,
                end - begin);
      activate_rows(narrowing.member->activation, sum, 1, end - begin, 0);
    });
  }

  SeparableSizes sizes;
  SeparableSplit split;
  std::optional<PlanarLines> planar;
  Stage widening;
  Stage depthwise;
  Stage narrowing;
  Place in;
  Place wide;          ///< The depthwise result, unless the tasks narrow it themselves.
  Place partial_sums;  ///< Of each slice but the first.
  Place out;
};

class SeparableStep final : public Step {
 public:
  SeparableStep(const SeparableBlock& block, const Lowering& group) : is_first_layer_(block.is_first_layer) {
    size_t count = 0;
    const auto add = [&](const Node* node, std::optional<Member>& member) {
      if (node != nullptr) member.emplace(group.of_member(*node), count++ * SeparableBlock::kInputs);
    };
    add(block.widening, widening_);
    add(block.depthwise, depthwise_);
    add(block.narrowing, narrowing_);
  }

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    const Array x = is_first_layer_ ? b.dense_input(0) : b.input_in_order(0, channels_last(4));
    const Place out = b.output_in_order(0, channels_last(4)).place;
    const int64_t channels = depthwise_->outputs();
    Ints wide_shape = {x.shape[0], channels, x.shape[2], x.shape[3]};
    std::optional<PlanarLines> planar;
    if (is_first_layer_) {
      const Window window = conv_window(widening_->call, x.shape, widening_->shape);
      std::copy(window.output.begin(), window.output.end(), wide_shape.begin() + 2);
      planar.emplace(window, x);
    }
    const SeparableSizes sizes = {.window = conv_window(depthwise_->call, wide_shape, depthwise_->shape),
                                  .images = x.shape[0],
                                  .channels = channels,
                                  .widening_depth = widening_ ? widening_->depth() : 0,
                                  .outputs = narrowing_ ? narrowing_->outputs() : 0,
                                  .can_slice = !is_first_layer_ && has_panels(widening_),
                                  .can_sum = has_panels(narrowing_)};
    const int64_t filtered = sizes.lines() * sizes.window.output[1] * channels;
    b.count_multiplies(element_count(wide_shape) * sizes.widening_depth +
                       filtered * (depthwise_->depth() + sizes.outputs));

    BoundBlock bound = {sizes,
                        {sizes, b.threads().count()},
                        std::move(planar),
                        {widening_, b},
                        {depthwise_, b},
                        {narrowing_, b},
                        x.place};
    bound.out = out;
    if (!bound.split.narrows) bound.wide = narrowing_ ? b.scratch(filtered * sizeof(float)) : bound.out;
    if (bound.split.narrows && bound.split.slices > 1)
      bound.partial_sums = b.scratch((bound.split.slices - 1) * bound.output_floats() * sizeof(float));
    b.emit([bound = std::move(bound)](const Frame& frame) { bound.run(frame); });
    return true;
  }

 private:
  bool is_first_layer_;
  std::optional<Member> widening_;
  std::optional<Member> depthwise_;
  std::optional<Member> narrowing_;
};

}  // namespace

std::unique_ptr<Step> separable_step(const SeparableBlock& block, const Lowering& group) {
  return std::make_unique<SeparableStep>(block, group);
}

}  // namespace tensorgraft
