#include "cpu/conv/winograd_filters.h"

#include <algorithm>
#include <cmath>

#include "core/memory/memory.h"
#include "kernels/attention/score_math.h"
#include "kernels/conv/winograd_range.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {
namespace {

/// A dilated axis is so many plain ones, interleaved.
int64_t tiles_along(int64_t size, int64_t dilation) {
  return dilation * divide_up(divide_up(size, dilation), kWinogradOutput);
}

/// The tiles of a batch of images, numbered row by row, and their transforms.
class Tiling {
 public:
  Tiling(Window window, int64_t images, int64_t inputs, int64_t outputs)
      : window_(std::move(window)),
        inputs_(inputs),
        outputs_(outputs),
        down_(tiles_along(window_.output[0], window_.dilations[0])),
        across_(tiles_along(window_.output[1], window_.dilations[1])),
        count_(images * down_ * across_),
        zeros_(inputs) {}

  int64_t count() const { return count_; }

  /// Transforms a tile, and returns whether its results can be had from that.
  bool read(const float* images, int64_t tile, const float* gains, float* planes, int64_t stride) const {
    const WinogradPixels pixels = pixels_of(images, tile);
    const float energy = winograd_input(pixels, inputs_, gains, planes, stride);
    const Target to = target_of(tile);
    return to.rows > 0 && is_even_tile(pixels, inputs_, gains, energy, to.rows, to.columns);
  }

  void write(const float* planes, int64_t stride, int64_t tile, float* images,
             const Epilogue& epilogue) const {
    const Target to = target_of(tile);
    winograd_output(planes, stride,
                    {images + to.pixel * outputs_, pixel_step() * outputs_, line_step() * outputs_, to.rows,
                     to.columns, outputs_},
                    epilogue.at(to.pixel, 0));
  }

  /// Sums each window of the tile by itself.
  void convolve(const float* in, int64_t tile, const PackedMatrix& filters, float* out,
                const Epilogue& epilogue) const {
    constexpr int64_t kTaps = 9;
    const WinogradPixels pixels = pixels_of(in, tile);
    const Target to = target_of(tile);
    const int64_t width = panel_width();
    std::array<const float*, kTaps * kWinogradOutput> table;
    for (int64_t column = 0; column < outputs_; column += width) {
      for (int64_t y = 0; y < to.rows; ++y) {
        for (int64_t i = 0; i < std::ssize(table); ++i) {
          const int64_t tap = i / kWinogradOutput;
          table[i] = pixels[(y + tap / 3) * kWinogradInput + tap % 3 + i % kWinogradOutput];
        }
        const int64_t pixel = to.pixel + y * line_step();
        Epilogue own = epilogue.at(pixel, column);
        own.residual_stride *= pixel_step();
        multiply_panel({.table = table.data(),
                        .a_stride = kWinogradOutput,
                        .taps = kTaps,
                        .depth = inputs_,
                        .b = filters.panel(column),
                        .b_stride = width,
                        .c = out + pixel * outputs_ + column,
                        .c_stride = pixel_step() * outputs_,
                        .rows = to.columns,
                        .columns = std::min(width, outputs_ - column),
                        .epilogue = own});
      }
    }
  }

 private:
  /// A tile's part of the output. The last tile of an interleaved axis may have none, and then has no rows.
  struct Target {
    int64_t pixel;
    int64_t rows;
    int64_t columns;
  };

  int64_t line_step() const { return window_.dilations[0] * window_.output[1]; }
  int64_t pixel_step() const { return window_.dilations[1]; }

  Target target_of(int64_t tile) const {
    const auto [image, top, left] = corner(tile);
    if (top >= window_.output[0] || left >= window_.output[1]) return {};
    const auto count_from = [&](int64_t first, size_t axis) {
      const int64_t rest = window_.output[axis] - first;
      const int64_t dilation = window_.dilations[axis];
      return rest >= kWinogradOutput * dilation ? kWinogradOutput : divide_up(rest, dilation);
    };
    return {(image * window_.output[0] + top) * window_.output[1] + left, count_from(top, 0),
            count_from(left, 1)};
  }

  WinogradPixels pixels_of(const float* images, int64_t tile) const {
    const auto [image, top, left] = corner(tile);
    WinogradPixels pixels;
    for (int64_t i = 0; i < kWinogradPlanes; ++i) {
      const int64_t y = top - window_.pads_begin[0] + i / kWinogradInput * window_.dilations[0];
      const int64_t x = left - window_.pads_begin[1] + i % kWinogradInput * window_.dilations[1];
      const bool inside = y >= 0 && y < window_.input[0] && x >= 0 && x < window_.input[1];
      pixels[i] =
          inside ? images + ((image * window_.input[0] + y) * window_.input[1] + x) * inputs_ : zeros_.data();
    }
    return pixels;
  }

  std::array<int64_t, 3> corner(int64_t tile) const {
    const auto start = [&](int64_t index, size_t axis) {
      const int64_t dilation = window_.dilations[axis];
      return index / dilation * dilation * kWinogradOutput + index % dilation;
    };
    return {tile / across_ / down_, start(tile / across_ % down_, 0), start(tile % across_, 1)};
  }

  Window window_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t down_;
  int64_t across_;
  int64_t count_;
  std::vector<float> zeros_;
};

/// The floats from one plane to the next: an odd number of cache lines, so that the 36 fall in different
/// sets.
int64_t plane_stride(int64_t tiles, int64_t channels) {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  return (divide_up(tiles * channels, kLine) | 1) * kLine;
}

bool has_fitting_shape(const FilterView& filters) {
  const Ints& shape = filters.shape;
  // With fewer channels the transforms cost what the products save.
  constexpr int64_t kLeastChannels = 2 * kWinogradLeastChannels;
  return shape.size() == 5 && shape[0] == 1 && shape[3] == 3 && shape[4] == 3 &&
         std::min(shape[1], shape[2]) >= kLeastChannels;
}

/// Whether images of this size repay reading filters that are four times as large, `passes` times over.
bool repays(int64_t images, IntSpan sizes, IntSpan dilations, int64_t passes) {
  auto pixels = static_cast<double>(images);
  double tiles = pixels;
  for (size_t axis = 0; axis < 2; ++axis) {
    if (dilations[axis] < 1 || dilations[axis] > sizes[axis]) return false;
    pixels *= static_cast<double>(sizes[axis]);
    tiles *= static_cast<double>(tiles_along(sizes[axis], dilations[axis]));
  }
  // Tiles that are half empty still save half the products.
  constexpr int64_t kHalfATile = kWinogradOutput * kWinogradOutput / 2;
  // A weight comes from memory once, and must be used by two tiles' worth of rows to keep pace with it. The
  // wider the vectors, the more pixels the direct method finishes in that time.
  const int64_t direct_pixels = 9 * vector_lanes();
  return pixels >= tiles * kHalfATile && tiles >= static_cast<double>(2 * kTileRows * passes) &&
         pixels >= static_cast<double>(direct_pixels * passes);
}

}  // namespace

bool WinogradFilters::suits(const FilterView& filters, const Window& window, int64_t images) {
  // Writing them takes about three times as long as reading them.
  return has_fitting_shape(filters) && window.strides == Ints{1, 1} &&
         repays(images, window.output, window.dilations, 4);
}

bool WinogradFilters::suits(const FilterView& filters, const Lowering& l) {
  const Ints& shape = filters.shape;
  const Ints dilations = l.has("dilations") ? l.get_ints("dilations") : Ints{1, 1};
  if (!has_fitting_shape(filters) || (l.has("strides") && l.get_ints("strides") != Ints{1, 1}) ||
      dilations.size() != 2)
    return false;
  const Type& type = l.node().output()->type;
  if (type.rank() == 4 && all_constant(std::span(*type.shape).subspan(2))) {
    // Such as a prompt and its negative. A larger guess would cost many networks memory that they never use.
    constexpr int64_t kUsualBatch = 2;
    const Dims& sizes = *type.shape;
    return repays(sizes[0].is_constant() ? sizes[0].value() : kUsualBatch,
                  Ints{sizes[2].value(), sizes[3].value()}, dilations, 1);
  }
  // Networks shrink their images as they add channels, unless they dilate instead. Most of a widely dilated
  // window lies in the padding.
  constexpr int64_t kMostChannelsOfALargeImage = 256;
  constexpr int64_t kWidestDilation = 4;
  const int64_t dilation = std::max(dilations[0], dilations[1]);
  return dilation <= kWidestDilation &&
         std::min(shape[1], shape[2]) <= kMostChannelsOfALargeImage * (dilation > 1 ? 2 : 1);
}

WinogradFilters::WinogradFilters(const FilterView& filters, WeightStore& store, const Threads& threads)
    : inputs_(filters.shape[2]),
      outputs_(filters.shape[1]),
      plain_(filters, store, threads, PackedFilters::Form::kPanels) {
  const PackedMatrix matrix = plain_matrix(plain_.floats().constant);
  auto* gains = reinterpret_cast<float*>(store.reserve(inputs_ * sizeof(float), threads));
  if (!survey_filters(matrix, 9, gains)) return;
  auto* planes =
      reinterpret_cast<float*>(store.reserve(kWinogradPlanes * filter_stride() * sizeof(float), threads));
  transform(matrix, planes, threads);
  planes_.constant = planes;
  gains_.constant = gains;
}

WinogradFilters::WinogradFilters(const FilterView& filters, Binder& binder)
    : inputs_(filters.shape[2]),
      outputs_(filters.shape[1]),
      plain_(filters, binder, PackedFilters::Form::kPanels) {
  planes_.place = binder.scratch(kWinogradPlanes * filter_stride() * sizeof(float));
  gains_.place = binder.scratch(inputs_ * sizeof(float));
  binder.emit([*this](const Frame& frame) {
    const PackedMatrix matrix = plain_matrix(plain_.floats().at(frame));
    if (!survey_filters(matrix, 9, frame.at(gains_.place))) std::fill_n(frame.at(gains_.place), inputs_, NAN);
    transform(matrix, frame.at(planes_.place), frame.threads());
  });
}

int64_t WinogradFilters::filter_stride() const {
  return plane_stride(1, PackedMatrix::floats_needed(inputs_, outputs_));
}

void WinogradFilters::transform(const PackedMatrix& filters, float* planes, const Threads& threads) const {
  constexpr int64_t kRows = 32;
  const int64_t width = panel_width();
  const int64_t pieces = divide_up(inputs_, kRows);
  threads.for_each(divide_up(outputs_, width) * pieces, [&](int64_t index) {
    const int64_t column = index / pieces * width;
    const int64_t row = index % pieces * kRows;
    winograd_filters(filters.panel(column, row), inputs_ * width, std::min(kRows, inputs_ - row) * width,
                     planes + column * inputs_ + row * width, filter_stride());
  });
}

void WinogradFilters::emit(Binder& b, const Window& window, const PackedFilters::Output& output) const {
  const int64_t images = b.input(0).shape[0];
  if ((planes_.constant == nullptr && planes_.place.buffer < 0) ||
      !repays(images, window.output, window.dilations, 1))
    return plain_.emit(b, window, output);
  const Tiling tiling(window, images, inputs_, outputs_);
  const Place in = b.input_in_order(0, channels_last(4)).place;
  b.count_multiplies(element_count(b.output_shape()) * 9 * inputs_);

  // Each group of tiles reads all the filters. A group's planes should stay in the second-level cache, unless
  // that would leave too few rows to make reading the filters worthwhile.
  const int64_t tile_bytes = kWinogradPlanes * (inputs_ + outputs_) * static_cast<int64_t>(sizeof(float));
  const int64_t fitting = std::max(level2_cache_bytes() / tile_bytes / kTileRows * kTileRows, 4 * kTileRows);
  const int threads = b.threads().count();
  // With too few tiles to go round, the threads share each group and divide the filters instead.
  const bool shared = tiling.count() < 4 * kTileRows * threads;
  const int64_t groups = shared ? 1 : round_up(divide_up(tiling.count(), fitting), threads);
  const int64_t group = round_up(divide_up(tiling.count(), groups), shared ? 1 : 2);
  const int64_t in_stride = plane_stride(group, inputs_);
  const int64_t out_stride = plane_stride(group, outputs_);
  const size_t bytes = kWinogradPlanes * (in_stride + out_stride) * sizeof(float) + group;
  const Place scratch = shared ? b.scratch(bytes) : Place();

  b.emit([=, *this](const Frame& frame) {
    const Epilogue epilogue = {1, frame.at(output.bias), frame.at(output.residual), outputs_,
                               output.activation};
    const Threads within = shared ? frame.threads() : Threads();
    frame.threads().for_each(divide_up(tiling.count(), group), [&](int64_t index) {
      float* inputs = shared ? frame.at(scratch) : reinterpret_cast<float*>(thread_scratch(bytes));
      float* products = inputs + kWinogradPlanes * in_stride;
      auto* is_even = reinterpret_cast<bool*>(products + kWinogradPlanes * out_stride);
      const int64_t first = index * group;
      const int64_t count = std::min(group, tiling.count() - first);
      within.for_each(count, [&](int64_t i) {
        is_even[i] = tiling.read(frame.at(in), first + i, gains_.at(frame), inputs + i * inputs_, in_stride);
      });
      within.for_each(kWinogradPlanes, [&](int64_t plane) {
        gemm(inputs + plane * in_stride, inputs_, count,
             PackedMatrix(planes_.at(frame) + plane * filter_stride(), inputs_, outputs_),
             products + plane * out_stride, outputs_);
      });
      within.for_each(count, [&](int64_t i) {
        float* out = frame.at(output.place);
        if (is_even[i]) return tiling.write(products + i * outputs_, out_stride, first + i, out, epilogue);
        tiling.convolve(frame.at(in), first + i, plain_matrix(plain_.floats().at(frame)), out, epilogue);
      });
    });
  });
}

}  // namespace tensorgraft
