#include "cpu/conv/packed_filters.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>

#include "core/arrays/strided_copy.h"
#include "core/memory/memory.h"
#include "cpu/conv/clipped_taps.h"
#include "cpu/conv/pixel_table.h"
#include "cpu/conv/planar_lines.h"
#include "kernels/attention/score_math.h"
#include "kernels/conv/small_convolution.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/gemm/paired_tile.h"
#include "kernels/gemm/paired_weights.h"
#include "kernels/gemm/thin_gemm.h"
#include "kernels/simd/simd.h"
#include "kernels/simd/transpose.h"
#include "kernels/vector/row_math.h"

namespace tensorgraft {
namespace {

constexpr auto kFloatBytes = static_cast<int64_t>(sizeof(float));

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
             {padded.buffer, before * shape[1] * kFloatBytes}});
  window.input.back() = shape.back();
  window.pads_begin.back() = 0;
  window.kernel.back() = 1;
  return padded;
}

Place channels_last_input(Binder& b) { return b.input_in_order(0, channels_last(b.input(0).rank())).place; }

/// Whether each output pixel reads just the input pixel at its own position.
bool is_pointwise(const Window& window) {
  const auto all_are = [](const Ints& values, int64_t wanted) {
    return std::all_of(values.begin(), values.end(), [&](int64_t value) { return value == wanted; });
  };
  return all_are(window.kernel, 1) && all_are(window.strides, 1) && all_are(window.pads_begin, 0) &&
         window.input == window.output;
}

/// Packs a whole panel of filters whose inputs and taps lie densely. Transposing both together takes whole
/// vectors, which a few taps alone do not fill.
void pack_dense_panel(const std::byte* from, int64_t output_stride, int64_t inputs, int64_t taps,
                      const PanelLayout& layout, float* panel) {
  constexpr int64_t kRows = 144;
  const int64_t width = layout.width;
  if (taps == 1) return transpose_words(from, output_stride * kFloatBytes, width, inputs, panel, width);
  std::vector<float> rows(kRows * width);
  for (int64_t first = 0, tap = 0; first < inputs * taps; first += kRows) {
    const int64_t count = std::min(kRows, inputs * taps - first);
    transpose_words(from + first * kFloatBytes, output_stride * kFloatBytes, width, count, rows.data(),
                    width);
    for (int64_t row = 0; row < count; ++row) {
      std::copy_n(&rows[row * width], width, panel + tap * layout.tap_stride);
      if (++tap < taps) continue;
      tap = 0;
      panel += width;
    }
  }
}

}  // namespace

void FilterView::advance(int64_t floats) {
  if (data != nullptr) data += floats * kFloatBytes;
  place.offset += floats * kFloatBytes;
}

FilterView grouped_filters(const Array& weight, int64_t groups) {
  FilterView view = {nullptr, weight.shape, weight.strides, weight.place};
  view.shape[0] /= groups;
  view.strides.insert(view.strides.begin(), view.shape[0] * view.strides[0]);
  view.shape.insert(view.shape.begin(), groups);
  return view;
}

FilterView grouped_filters(const Weight& weight, int64_t groups) {
  FilterView view =
      grouped_filters(Array{{weight.dtype(), weight.shape(), dense_strides(weight.shape())}}, groups);
  view.data = weight.unaligned_bytes();
  return view;
}

std::optional<FilterView> constant_filters(const Lowering& l, const WeightPtr& weight) {
  const int64_t groups = l.get_int("group");
  if (!weight || weight->shape().size() < 3 || groups < 1 || weight->shape()[0] % groups != 0)
    return std::nullopt;
  return grouped_filters(*weight, groups);
}

bool are_finite(const float* filters, int64_t count) {
  return are_within(std::numeric_limits<float>::max(), filters, 1, count, 0);
}

void pack_filter_panels(const FilterView& filters, const PanelLayout& layout, float* to,
                        const Threads& threads) {
  const int64_t width = layout.width;
  const int64_t outputs = filters.shape[1];
  const int64_t inputs = filters.shape[2];
  const IntSpan kernel = IntSpan(filters.shape).subspan(3);
  const int64_t taps = element_count(kernel);
  // A copy is of one group, so the axis of the groups can stand for the fold.
  Ints from_strides = filters.strides;
  from_strides[0] = filters.strides[2];
  from_strides[2] *= layout.fold;
  Ints to_strides = {1, layout.fold, width * layout.fold};
  for (const int64_t stride : dense_strides(kernel)) to_strides.push_back(stride * layout.tap_stride);
  const auto copy_of = [&](int64_t columns) {
    Ints shape = {layout.fold, columns, inputs / layout.fold};
    shape.insert(shape.end(), kernel.begin(), kernel.end());
    return StridedCopy(DType::kFloat32, shape, from_strides, to_strides);
  };
  const int64_t panels = divide_up(outputs, width);
  const bool is_dense =
      layout.fold == 1 && std::ranges::equal(IntSpan(filters.strides).subspan(2),
                                             dense_strides(IntSpan(filters.shape).subspan(2)));
  const StridedCopy whole = copy_of(width);
  const StridedCopy last = copy_of(outputs - (panels - 1) * width);
  threads.for_ranges(filters.shape[0] * panels, taps * inputs * width, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t column = index % panels * width;
      const bool is_whole = column + width <= outputs;
      float* panel = to + index * layout.panel_stride;
      for (int64_t tap = 0; tap < taps && !is_whole; ++tap)
        std::fill_n(panel + tap * layout.tap_stride, inputs * width, 0.0F);
      const int64_t offset = index / panels * filters.strides[0] + column * filters.strides[1];
      const std::byte* from = filters.data + offset * kFloatBytes;
      if (is_whole && is_dense) {
        pack_dense_panel(from, filters.strides[1], inputs, taps, layout, panel);
      } else {
        (is_whole ? whole : last)(from, reinterpret_cast<std::byte*>(panel));
      }
    }
  });
}

PackedFilters::Form PackedFilters::product_form(IntSpan shape) {
  return ThinProduct::fold_for(element_count(shape.subspan(3)), shape[2], shape[1]) > 1 ? Form::kFolded
                                                                                        : Form::kPanels;
}

PackedFilters::Form PackedFilters::form_of(IntSpan shape) {
  const SmallGroups groups = {shape[0], shape[2], shape[1]};
  const int64_t lanes = vector_lanes();
  const int64_t taps = element_count(shape.subspan(3));
  const int64_t fold = ThinProduct::fold_for(taps, groups.inputs, groups.outputs);
  const Form wide = product_form(shape);
  if (groups.groups > 1) {
    if (groups.inputs == 1 && groups.outputs == 1) return Form::kDepthwise;
    // Picking lanes is as fast as a tile that is one vector wide.
    return groups.outputs < lanes && groups.outputs * fold <= lanes && groups.fit() ? Form::kSmallGroups
                                                                                    : wide;
  }
  if (groups.inputs < PlanarLines::kFewChannels) return Form::kPanels;
  // A tile takes a step for each fold of a pixel's products, however few of its lanes are in use.
  constexpr int64_t kCostOfAddingLanes = 10;
  const int64_t dots = groups.outputs * (taps * divide_up(groups.inputs, lanes) + kCostOfAddingLanes);
  return groups.inputs >= lanes && dots < taps * groups.inputs / fold ? Form::kDots : wide;
}

PackedFilters::PackedFilters(IntSpan shape, std::optional<Form> form)
    : form_(form.value_or(form_of(shape))),
      groups_(shape[0]),
      outputs_(shape[1]),
      inputs_(shape[2]),
      depth_(element_count(shape.subspan(2))),
      fold_(form_ == Form::kFolded ? ThinProduct::fold_for(depth_ / inputs_, inputs_, outputs_) : 1),
      width_(outputs_) {
  if (form_ == Form::kFolded) width_ = ThinProduct::padded_columns(outputs_, fold_);
  if (form_ == Form::kPanels)
    width_ = groups_ == 1 ? panel_width() : std::min(panel_width(), round_up(outputs_, vector_lanes()));
}

PackedFilters::PackedFilters(const FilterView& filters, WeightStore& store, const Threads& threads,
                             std::optional<Form> form)
    : PackedFilters(filters.shape, form) {
  auto* memory = reinterpret_cast<float*>(store.reserve(bytes(), threads));
  pack(filters, memory, threads);
  floats_.constant = memory;
  if (form_ != Form::kPanels || groups_ > 1) return;
  constant_matrix_ = {memory, depth_, outputs_};
  if (filters.strides == dense_strides(filters.shape))
    store.note_packing(filters.data, {constant_matrix_, true, depth_ / inputs_});
  if (depth_ == inputs_ && gains_from_pairs()) constant_matrix_.allow_pairs(threads);
}

PackedFilters::PackedFilters(const FilterView& filters, Binder& binder, std::optional<Form> form)
    : PackedFilters(filters.shape, form) {
  floats_.place = binder.scratch(bytes());
  binder.emit([*this, filters](const Frame& frame) {
    pack(filters.at(frame), frame.at(floats_.place), frame.threads());
  });
}

int64_t PackedFilters::row_step() const {
  return constant_matrix_.pairs() != nullptr ? std::lcm(kTileRows, paired_tile_rows()) : kTileRows;
}

size_t PackedFilters::bytes() const {
  // The last row of a thin panel must be readable as far as that of a whole one.
  return (groups_ * group_floats() + std::max<int64_t>(0, panel_width() - width_)) * sizeof(float);
}

void PackedFilters::pack(const FilterView& filters, float* to, const Threads& threads) const {
  if (form_ == Form::kPanels || form_ == Form::kFolded)
    return pack_filter_panels(filters, {width_, fold_, inputs_ * width_, depth_ * width_}, to, threads);
  Ints order = row_major(static_cast<int>(filters.shape.size()));
  std::rotate(order.begin() + 2, order.begin() + 3, order.end());
  if (form_ != Form::kDots) std::rotate(order.begin(), order.begin() + 2, order.end());
  StridedCopy(DType::kFloat32, filters.shape, filters.strides, strides_in_order(filters.shape, order))(
      filters.data, reinterpret_cast<std::byte*>(to), threads);
}

PackedMatrix PackedFilters::matrix(const Frame& frame, int64_t group) const {
  return {floats_.at(frame) + group * group_floats(), depth_, outputs_};
}

Epilogue PackedFilters::epilogue_of(const Output& output, const Frame& frame) const {
  return {.bias = frame.at(output.bias),
          .residual = frame.at(output.residual),
          .residual_stride = groups_ * outputs_,
          .activation = output.activation};
}

bool PackedFilters::may_skip_padding() const {
  return floats_.constant != nullptr && are_finite(floats_.constant, groups_ * group_floats());
}

double PackedFilters::share_of_products(const Window& window) const {
  // Taking the taps one at a time costs about a tenth more.
  constexpr double kLargestShare = 0.85;
  const double share =
      form_ == Form::kPanels && groups_ == 1 ? ClippedTaps::share_of_products(window, inputs_) : 1;
  return share < kLargestShare && may_skip_padding() ? share : 1;
}

void PackedFilters::emit(Binder& b, Window window, const Output& output) const {
  b.count_multiplies(b.input(0).shape[0] * element_count(window.output) * groups_ * outputs_ * depth_);
  const bool is_product = form_ == Form::kPanels || form_ == Form::kFolded;
  // A group with larger filters is worth a product of its own, with its blocking and its barrier.
  const bool is_small = outputs_ <= width_ || group_floats() * kFloatBytes <= level2_cache_bytes() / 8;
  if (form_ == Form::kDepthwise && PixelTable::suits_depthwise_lines(window, groups_) &&
      (floats_.constant == nullptr || may_skip_padding())) {
    emit_depthwise(b, std::move(window), output);
  } else if (is_product && groups_ == 1 && is_pointwise(window)) {
    emit_pointwise(b, output);
  } else if (form_ != Form::kPanels || (groups_ > 1 && is_small)) {
    emit_windows(b, std::move(window), output);
  } else if (groups_ == 1 && output.residual.buffer < 0 && PlanarLines::suit(window, inputs_) &&
             b.input(0).strides.back() == 1) {
    emit_planar(b, std::move(window), output);
  } else if (share_of_products(window) < 1) {
    emit_clipped(b, std::move(window), output);
  } else {
    emit_gathered(b, std::move(window), output);
  }
}

void PackedFilters::multiply(const float* floats, const float* in, int64_t pixels, float* out,
                             const Epilogue& epilogue, const Threads& threads) const {
  if (form_ == Form::kPanels) {
    const PackedMatrix filters =
        floats_.constant != nullptr ? constant_matrix_ : PackedMatrix(floats, depth_, outputs_);
    return gemm(in, inputs_, pixels, filters, out, outputs_, epilogue, threads);
  }
  threads.for_ranges(pixels, inputs_ * width_ / 16 + 1, [&](int64_t begin, int64_t end) {
    const ThinProduct product = {.a = in + begin * inputs_,
                                 .a_stride = inputs_,
                                 .depth = inputs_,
                                 .b = floats,
                                 .fold = fold_,
                                 .c = out + begin * outputs_,
                                 .c_stride = outputs_,
                                 .rows = end - begin,
                                 .columns = outputs_};
    product.multiply(epilogue.at(begin, 0));
  });
}

void PackedFilters::convolve_windows(const WindowRows& rows, const float* floats, const Epilogue& epilogue,
                                     int64_t first_group, int64_t end_group) const {
  if (form_ == Form::kDepthwise) return weigh_windows(rows, floats, epilogue);
  if (form_ == Form::kDots) return dot_windows(rows, inputs_, floats, epilogue);
  if (form_ == Form::kSmallGroups)
    return SmallGroups{groups_, inputs_, outputs_}.convolve(rows, floats, epilogue);
  WindowRows own = rows;
  for (int64_t group = first_group; group < end_group; ++group) {
    own.out = rows.out + group * outputs_;
    multiply(floats + group * group_floats(), own, group * inputs_, epilogue.at(0, group * outputs_));
  }
}

void PackedFilters::multiply(const float* floats, const WindowRows& rows, int64_t offset,
                             const Epilogue& epilogue) const {
  if (form_ == Form::kFolded) {
    const ThinProduct product = {.table = rows.table,
                                 .a_stride = rows.pixels,
                                 .table_offset = offset,
                                 .taps = rows.taps,
                                 .depth = inputs_,
                                 .b = floats,
                                 .fold = fold_,
                                 .c = rows.out,
                                 .c_stride = rows.channels,
                                 .rows = rows.pixels,
                                 .columns = outputs_};
    return product.multiply(epilogue);
  }
  const int64_t depth = rows.taps * inputs_;
  for (int64_t column = 0; column < outputs_; column += width_) {
    multiply_panel({.table = rows.table,
                    .a_stride = rows.pixels,
                    .table_offset = offset,
                    .taps = rows.taps,
                    .depth = inputs_,
                    .b = floats + column * depth,
                    .b_stride = width_,
                    .next_b = floats + (column + width_) * depth,
                    .c = rows.out + column,
                    .c_stride = rows.channels,
                    .rows = rows.pixels,
                    .columns = std::min(width_, outputs_ - column),
                    .epilogue = epilogue.at(0, column)});
  }
}

void PackedFilters::emit_windows(Binder& b, Window window, const Output& output) const {
  const int64_t inputs = groups_ * inputs_;
  PixelTable table(std::move(window), b.input(0).shape[0], inputs, 0, inputs);
  // Threads divide the pixels, unless each would then have too few to repay reading all the filters.
  constexpr int64_t kLeastPixels = 8 * kTileRows;
  const int threads = b.threads().count();
  const bool by_groups =
      (form_ == Form::kPanels || form_ == Form::kFolded) && table.pixels() < kLeastPixels * threads;
  const int parts = by_groups ? static_cast<int>(std::min<int64_t>(groups_, threads)) : 1;
  b.emit([*this, table = std::move(table), in = channels_last_input(b), output, parts](const Frame& frame) {
    const Epilogue epilogue = epilogue_of(output, frame);
    frame.threads().for_each(parts, [&](int64_t part) {
      const auto convolve = [&](const WindowRows& rows, int64_t first) {
        convolve_windows(rows, floats_.at(frame), epilogue.at(first, 0), groups_ * part / parts,
                         groups_ * (part + 1) / parts);
      };
      table.for_each_group(frame.at(in), frame.at(output.place), groups_ * outputs_,
                           groups_ * outputs_ * depth_ / parts,
                           Threads(std::max(1, frame.threads().count() / parts)), convolve);
    });
  });
}

void PackedFilters::emit_depthwise(Binder& b, Window window, const Output& output) const {
  b.emit([*this, table = PixelTable(std::move(window), b.input(0).shape[0], groups_, 0, 0),
          in = channels_last_input(b), output](const Frame& frame) {
    table.convolve_depthwise(frame.at(in), floats_.at(frame), frame.at(output.place),
                             epilogue_of(output, frame), frame.threads());
  });
}

void PackedFilters::emit_clipped(Binder& b, Window window, const Output& output) const {
  b.emit([*this, taps = ClippedTaps(std::move(window), b.input(0).shape[0]), in = channels_last_input(b),
          output](const Frame& frame) {
    taps.convolve(frame.at(in), matrix(frame, 0), frame.at(output.place), epilogue_of(output, frame),
                  frame.threads());
  });
}

void PackedFilters::emit_planar(Binder& b, Window window, const Output& output) const {
  const int64_t pixels = b.input(0).shape[0] * element_count(window.output);
  b.emit([*this, lines = PlanarLines(std::move(window), b.input(0)), in = b.input(0).place, pixels,
          output](const Frame& frame) {
    frame.threads().for_ranges(pixels, depth_ * outputs_ / 8 + 1, [&](int64_t begin, int64_t end) {
      lines.convolve(frame.at(in), begin, end, matrix(frame, 0), frame.at(output.place) + begin * outputs_,
                     epilogue_of(output, frame), thread_scratch(lines.scratch_bytes()));
    });
  });
}

void PackedFilters::emit_pointwise(Binder& b, const Output& output) const {
  b.emit(
      [*this, in = channels_last_input(b), pixels = b.input(0).size() / inputs_, output](const Frame& frame) {
        multiply(floats_.at(frame), frame.at(in), pixels, frame.at(output.place), epilogue_of(output, frame),
                 frame.threads());
      });
}

void PackedFilters::emit_gathered(Binder& b, Window window, const Output& output) const {
  // With few channels a tap is too short to be worth a pointer.
  const int64_t channels = groups_ * inputs_;
  const bool by_lines = groups_ == 1 && channels < PlanarLines::kFewChannels && window.kernel.back() > 1 &&
                        window.dilations.back() == 1;
  const int64_t piece = channels * (by_lines ? window.kernel.back() : 1);
  const Place in = by_lines ? pad_lines(b, window) : channels_last_input(b);
  b.emit([*this, table = PixelTable(std::move(window), b.input(0).shape[0], channels, 0, piece), in,
          output](const Frame& frame) {
    const auto locate = [&](int64_t first, int64_t count, const float** entries) {
      table.locate(frame.at(in), first, count, entries);
    };
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t column = group * outputs_;
      gemm({table.pixels(), table.taps(), locate, group * inputs_}, matrix(frame, group),
           frame.at(output.place) + column, groups_ * outputs_, epilogue_of(output, frame).at(0, column),
           frame.threads());
    }
  });
}

}  // namespace tensorgraft
