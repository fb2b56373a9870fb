#include "cpu/conv/line_filters.h"

#include <algorithm>
#include <cstring>

#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "cpu/conv/pixel_table.h"
#include "kernels/conv/winograd_range.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/row_math.h"

namespace tensorgraft {
namespace {

constexpr int64_t kLineTile = LineScheme::kTile;
/// Fewer would not keep pace with filters that are twice as large, once two threads have shared them.
constexpr int64_t kLeastLineTiles = 8 * kTileRows;

std::optional<size_t> line_axis(const FilterView& filters, const Call& call) {
  const IntSpan kernel = IntSpan(filters.shape).subspan(3);
  const Ints strides = call.has("strides") ? call.get_ints("strides") : Ints(kernel.size(), 1);
  return strides.size() == kernel.size() ? LineTiling::best_axis(kernel, strides) : std::nullopt;
}

bool repays_tiling(const Window& window, int64_t images, size_t axis) {
  if (window.output[axis] < window.dilations[axis] || element_count(window.output) == 0) return false;
  const LineTiling tiling(window, images, axis);
  // The transforms cost about a fifth of the direct sums.
  constexpr double kLargestShare = 0.72;
  return tiling.tiles() >= kLeastLineTiles && tiling.share_of_products() <= kLargestShare;
}

}  // namespace

/// One part of the tiling, through all its stages.
class LineFilters::Task {
 public:
  /// What all the parts share.
  struct Plan {
    LineTiling tiling;
    PixelTable pixels;
    std::vector<float> zeros;  ///< A whole transformed tile.
    Place in;
    PackedFilters::Output output;
  };

  Task(const LineFilters& filters, const Plan& plan, const Frame& frame, int64_t index)
      : filters_(filters),
        plan_(plan),
        tiling_(plan.tiling),
        scheme_(tiling_.scheme()),
        part_(tiling_.part(index)),
        rows_(part_.lines * part_.tiles),
        read_tiles_(part_.tiles + scheme_.chunks - 1),
        in_stride_(odd_lines(scheme_.points * filters.inputs_)),
        out_stride_(odd_lines(scheme_.points * filters.outputs_)),
        in_(frame.at(plan.in)),
        out_(frame.at(plan.output.place)),
        epilogue_(filters.plain_.epilogue_of(plan.output, frame)) {
    for (int64_t line = part_.line; line < part_.line + part_.lines; ++line) {
      for (int64_t tap = 0; tap < tiling_.outer_taps(); ++tap) sources_.push_back(tiling_.source(line, tap));
    }
    distinct_ = sources_;
    std::erase(distinct_, -1);
    std::sort(distinct_.begin(), distinct_.end());
    distinct_.erase(std::unique(distinct_.begin(), distinct_.end()), distinct_.end());

    const int64_t slots = std::ssize(distinct_);
    const int64_t floats =
        slots * read_tiles_ * in_stride_ + rows_ * out_stride_ + 2 * kLineTile * (read_tiles_ + 1);
    const int64_t pointers =
        std::max(rows_ * tiling_.outer_taps() * scheme_.chunks, (kLineTile + 1) * plan.pixels.taps());
    tiles_ = reinterpret_cast<float*>(
        thread_scratch(floats * sizeof(float) + pointers * sizeof(float*) + slots * part_.tiles + rows_));
    products_ = tiles_ + slots * read_tiles_ * in_stride_;
    energies_ = products_ + rows_ * out_stride_;
    table_ = reinterpret_cast<const float**>(tiles_ + floats);
    is_uneven_row_ = reinterpret_cast<bool*>(table_ + pointers);
    is_uneven_tile_ = is_uneven_row_ + rows_;
  }

  void run() {
    read();
    locate();
    const int64_t taps = tiling_.outer_taps() * scheme_.chunks;
    for (int64_t point = 0; point < scheme_.points; ++point) {
      filters_.plain_.multiply(filters_.planes_ + point * filters_.plane_floats_,
                               {table_, rows_, taps, out_stride_, products_ + point * filters_.outputs_},
                               point * filters_.inputs_, {});
      pace(rows_ * taps * filters_.inputs_);
    }
    for (int64_t line = 0; line < part_.lines; ++line) write(line);
  }

 private:
  /// An odd number of cache lines, so that a tile's rows fall in different sets.
  static int64_t odd_lines(int64_t floats) {
    constexpr int64_t kLine = kAlignment / sizeof(float);
    return (divide_up(floats, kLine) | 1) * kLine;
  }

  void read() {
    const Window& w = tiling_.window();
    const int64_t dilation = w.dilations[tiling_.axis()];
    for (size_t slot = 0; slot < distinct_.size(); ++slot) {
      const int64_t first = tiling_.source_first(distinct_[slot]) + part_.tile * kLineTile * dilation;
      const LineInput input = {.line = in_ + tiling_.source_start(distinct_[slot]) * filters_.inputs_,
                               .stride = tiling_.input_stride() * filters_.inputs_,
                               .length = w.input[tiling_.axis()],
                               .first = first,
                               .step = dilation,
                               .channels = filters_.inputs_,
                               .zeros = plan_.zeros.data(),
                               .gains = filters_.gains_};
      input.transform(scheme_.points, read_tiles_, tiles_ + slot * read_tiles_ * in_stride_, in_stride_,
                      energies_);
      const int64_t windows =
          divide_up(w.output[tiling_.axis()] - w.pads_begin[tiling_.axis()] - first, dilation);
      find_uneven_tiles(input, scheme_, part_.tiles, windows, energies_,
                        is_uneven_tile_ + slot * part_.tiles);
    }
  }

  void locate() {
    std::fill_n(is_uneven_row_, rows_, false);
    for (int64_t index = 0; index < std::ssize(sources_); ++index) {
      const int64_t row = index / tiling_.outer_taps() * part_.tiles;
      const bool is_padding = sources_[index] < 0;
      const int64_t slot =
          std::lower_bound(distinct_.begin(), distinct_.end(), sources_[index]) - distinct_.begin();
      const float* first = is_padding ? plan_.zeros.data() : tiles_ + slot * read_tiles_ * in_stride_;
      const int64_t step = is_padding ? 0 : in_stride_;
      const float** entries = table_ + index % tiling_.outer_taps() * scheme_.chunks * rows_ + row;
      for (int64_t chunk = 0; chunk < scheme_.chunks; ++chunk)
        point_in_steps(first + chunk * step, step, part_.tiles, entries + chunk * rows_);
      const bool* is_uneven = is_uneven_tile_ + slot * part_.tiles;
      if (is_padding || std::memchr(is_uneven, 1, part_.tiles) == nullptr) continue;
      for (int64_t tile = 0; tile < part_.tiles; ++tile) is_uneven_row_[row + tile] |= is_uneven[tile];
    }
  }

  void write(int64_t line) const {
    const auto [start, length] = tiling_.output_line(part_.line + line);
    const int64_t step = tiling_.output_step();
    const int64_t first = start + part_.tile * kLineTile * step;
    const int64_t pixels = std::min(length - part_.tile * kLineTile, part_.tiles * kLineTile);
    if (pixels <= 0) return;
    Epilogue epilogue = epilogue_.at(first, 0);
    epilogue.residual_stride *= step;
    const LineOutput output = {out_ + first * filters_.outputs_, step * filters_.outputs_, pixels,
                               filters_.outputs_};
    output.transform(scheme_.points, products_ + line * part_.tiles * out_stride_, out_stride_, epilogue);

    for (int64_t done = 0; done < pixels; done += kLineTile) {
      if (!is_uneven_row_[line * part_.tiles + done / kLineTile]) continue;
      const int64_t count = std::min(kLineTile, pixels - done);
      const int64_t taps = plan_.pixels.taps();
      const float** own = table_ + kLineTile * taps;
      for (int64_t i = 0; i < count; ++i) {
        plan_.pixels.locate(in_, first + (done + i) * step, 1, own);
        for (int64_t tap = 0; tap < taps; ++tap) table_[tap * count + i] = own[tap];
      }
      filters_.plain_.multiply(filters_.plain_.floats().constant,
                               {table_, count, taps, output.stride, output.out + done * output.stride}, 0,
                               epilogue.at(done, 0));
      pace(count * taps * filters_.inputs_);
    }
  }

  const LineFilters& filters_;
  const Plan& plan_;
  const LineTiling& tiling_;
  const LineScheme& scheme_;
  LineTiling::Part part_;
  int64_t rows_;        ///< The part's tiles, line after line.
  int64_t read_tiles_;  ///< Of each input line.
  int64_t in_stride_;   ///< From one transformed tile to the next.
  int64_t out_stride_;
  const float* in_;
  float* out_;
  Epilogue epilogue_;
  Ints sources_;   ///< For each line and outer tap.
  Ints distinct_;  ///< The same in order, each once. A line's place here is its slot.
  float* tiles_;
  float* products_;
  float* energies_;
  const float** table_;
  bool* is_uneven_row_;
  bool* is_uneven_tile_;  ///< For each slot and tile.
};

bool LineFilters::suits(const FilterView& filters, const Lowering& l) {
  const Ints& shape = filters.shape;
  // A deeper sum is left to the product that puts its parts aside as doubles.
  constexpr int64_t kDeepest = 1 << 15;
  const int64_t depth = element_count(IntSpan(shape).subspan(2));
  if (shape[0] != 1 || std::min(shape[1], shape[2]) < kWinogradLeastChannels || depth > kDeepest)
    return false;
  const std::optional<size_t> axis = line_axis(filters, l);
  if (!axis) return false;
  const Type& x = l.node().input(0)->type;
  if (x.rank() + 1 != std::ssize(shape) || !all_constant(std::span(*x.shape).subspan(2))) {
    // Networks shorten their inputs as they add channels.
    constexpr int64_t kMostWeightsOfALongInput = 1 << 21;
    return shape[1] * depth <= kMostWeightsOfALongInput;
  }
  constexpr int64_t kUsualBatch = 4;
  const Dims& sizes = *x.shape;
  try {
    const Window window =
        sliding_window(l, to_ints(Dims(sizes.begin() + 2, sizes.end())), IntSpan(shape).subspan(3));
    return repays_tiling(window, sizes[0].is_constant() ? sizes[0].value() : kUsualBatch, *axis);
  } catch (const Error&) {
    // A malformed node says what is wrong when it is bound.
    return false;
  }
}

LineFilters::LineFilters(const FilterView& filters, const Lowering& l)
    : inputs_(filters.shape[2]),
      outputs_(filters.shape[1]),
      axis_(line_axis(filters, l).value_or(0)),
      plain_(filters, l.store(), l.threads(), PackedFilters::product_form(filters.shape)) {
  const IntSpan kernel = IntSpan(filters.shape).subspan(3);
  const int64_t taps = element_count(kernel);
  // The survey reads whole panels.
  const int64_t width = panel_width();
  std::vector<float> unfolded(plain_.form() == PackedFilters::Form::kPanels ? 0 : taps * inputs_ * width);
  if (!unfolded.empty())
    pack_filter_panels(filters, {width, 1, inputs_ * width, 0}, unfolded.data(), Threads());
  auto* gains = reinterpret_cast<float*>(l.store().reserve(inputs_ * sizeof(float), l.threads()));
  const float* panels = unfolded.empty() ? plain_.floats().constant : unfolded.data();
  if (!survey_filters({panels, taps * inputs_, outputs_}, taps, gains)) return;

  const LineScheme scheme(kernel[axis_]);
  plane_floats_ = taps / scheme.taps * scheme.chunks * inputs_ * round_up(outputs_, plain_.width());
  auto* planes =
      reinterpret_cast<float*>(l.store().reserve(scheme.points * plane_floats_ * sizeof(float), l.threads()));
  transform(kernel, planes, l.threads());
  planes_ = planes;
  gains_ = gains;
}

void LineFilters::transform(IntSpan kernel, float* planes, const Threads& threads) const {
  const LineScheme scheme(kernel[axis_]);
  const int64_t tap_floats = inputs_ * plain_.width();
  const int64_t inner_taps = element_count(kernel.subspan(axis_ + 1));
  // A panel's outer taps follow those of the panel before it, in both forms.
  threads.for_ranges(plane_floats_ / tap_floats, tap_floats * scheme.points, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t outer = index / scheme.chunks;
      const int64_t chunk = index % scheme.chunks;
      const int64_t tap =
          (outer / inner_taps * scheme.taps + chunk * kLineTile) * inner_taps + outer % inner_taps;
      for (int64_t point = 0; point < scheme.points; ++point) {
        weigh_rows(scheme.filter_weights(point).data(), plain_.floats().constant + tap * tap_floats,
                   scheme.taps_of(chunk), tap_floats, inner_taps * tap_floats,
                   planes + point * plane_floats_ + index * tap_floats);
      }
    }
  });
}

void LineFilters::emit(Binder& b, const Window& window, const PackedFilters::Output& output) const {
  const int64_t images = b.input(0).shape[0];
  if (planes_ == nullptr || !repays_tiling(window, images, axis_)) return plain_.emit(b, window, output);
  LineTiling tiling(window, images, axis_);
  if (plain_.share_of_products(window) < tiling.share_of_products()) return plain_.emit(b, window, output);
  b.count_multiplies(element_count(b.output_shape()) * element_count(window.kernel) * inputs_);

  // A part's tiles and products take half the second-level cache. Outer taps about double the tiles.
  const int64_t points = tiling.scheme().points;
  const int64_t tile_bytes =
      points * ((tiling.outer_taps() > 1 ? 2 : 1) * inputs_ + outputs_) * static_cast<int64_t>(sizeof(float));
  const int64_t parts =
      tiling.cut(std::clamp(level2_cache_bytes() / 2 / tile_bytes, kLeastLineTiles, 4 * kLeastLineTiles),
                 b.threads().count());
  Task::Plan plan = {std::move(tiling), PixelTable(window, images, inputs_, 0, inputs_),
                     std::vector<float>(points * inputs_),
                     b.input_in_order(0, channels_last(b.input(0).rank())).place, output};
  b.emit([this, plan = std::move(plan), parts](const Frame& frame) {
    frame.threads().for_each(parts, [&](int64_t index) { Task(*this, plan, frame, index).run(); });
  });
}

}  // namespace tensorgraft
