#include "runtime/winograd_filters.h"

#include <algorithm>
#include <cmath>

#include "core/memory.h"
#include "kernels/gemm_panel.h"
#include "kernels/score_math.h"
#include "kernels/simd.h"
#include "kernels/winograd.h"

namespace tensorgraft {
namespace {

/// The tiles of a batch of images, numbered row by row, and their transforms.
class Tiling {
 public:
  Tiling(Window window, int64_t images, int64_t inputs, int64_t outputs)
      : window_(std::move(window)),
        inputs_(inputs),
        outputs_(outputs),
        down_(divide_up(window_.output[0], kWinogradOutput)),
        across_(divide_up(window_.output[1], kWinogradOutput)),
        count_(images * down_ * across_),
        zeros_(inputs) {}

  int64_t count() const { return count_; }

  void read(const float* images, int64_t tile, float* planes, int64_t stride) const {
    const auto [image, top, left] = corner(tile);
    std::array<const float*, kWinogradPlanes> pixels;
    for (int64_t i = 0; i < kWinogradPlanes; ++i) {
      const int64_t y = top - window_.pads_begin[0] + i / kWinogradInput;
      const int64_t x = left - window_.pads_begin[1] + i % kWinogradInput;
      const bool inside = y >= 0 && y < window_.input[0] && x >= 0 && x < window_.input[1];
      pixels[i] =
          inside ? images + ((image * window_.input[0] + y) * window_.input[1] + x) * inputs_ : zeros_.data();
    }
    winograd_input(pixels, inputs_, planes, stride);
  }

  void write(const float* planes, int64_t stride, int64_t tile, float* images,
             const Epilogue& epilogue) const {
    const auto [image, top, left] = corner(tile);
    const int64_t pixel = (image * window_.output[0] + top) * window_.output[1] + left;
    winograd_output(planes, stride,
                    {images + pixel * outputs_, outputs_, window_.output[1] * outputs_,
                     std::min(kWinogradOutput, window_.output[0] - top),
                     std::min(kWinogradOutput, window_.output[1] - left), outputs_},
                    epilogue.at(pixel, 0));
  }

 private:
  std::array<int64_t, 3> corner(int64_t tile) const {
    return {tile / across_ / down_, tile / across_ % down_ * kWinogradOutput,
            tile % across_ * kWinogradOutput};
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
bool repays(int64_t images, int64_t height, int64_t width, int64_t passes) {
  const double pixels =
      static_cast<double>(images) * static_cast<double>(height) * static_cast<double>(width);
  const double tiles = static_cast<double>(images) *
                       std::ceil(static_cast<double>(height) / kWinogradOutput) *
                       std::ceil(static_cast<double>(width) / kWinogradOutput);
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
  return has_fitting_shape(filters) && window.strides == Ints{1, 1} && window.dilations == Ints{1, 1} &&
         repays(images, window.output[0], window.output[1], 4);
}

bool WinogradFilters::suits(const FilterView& filters, const Lowering& l) {
  const Ints& shape = filters.shape;
  const auto is_plain = [&](const char* name) { return !l.has(name) || l.get_ints(name) == Ints{1, 1}; };
  if (!has_fitting_shape(filters) || !is_plain("strides") || !is_plain("dilations")) return false;
  const Type& type = l.node().output()->type;
  if (type.rank() == 4 && all_constant(std::span(*type.shape).subspan(2))) {
    const Dims& sizes = *type.shape;
    return repays(sizes[0].is_constant() ? sizes[0].value() : 1, sizes[2].value(), sizes[3].value(), 1);
  }
  // Networks shrink their images as they add channels.
  constexpr int64_t kMostChannelsOfALargeImage = 256;
  return std::min(shape[1], shape[2]) <= kMostChannelsOfALargeImage;
}

WinogradFilters::WinogradFilters(const FilterView& filters, WeightStore& store, const Threads& threads)
    : inputs_(filters.shape[2]), outputs_(filters.shape[1]) {
  auto* planes = reinterpret_cast<float*>(store.reserve(kWinogradPlanes * filter_stride() * sizeof(float)));
  transform(filters, planes, threads);
  planes_.constant = planes;
}

WinogradFilters::WinogradFilters(const FilterView& filters, Binder& binder)
    : inputs_(filters.shape[2]), outputs_(filters.shape[1]) {
  planes_.place = binder.scratch(kWinogradPlanes * filter_stride() * sizeof(float));
  binder.emit([*this, filters](const Frame& frame) {
    transform(filters.at(frame), frame.at(planes_.place), frame.threads());
  });
}

int64_t WinogradFilters::filter_stride() const {
  return plane_stride(1, PackedMatrix::floats_needed(inputs_, outputs_));
}

void WinogradFilters::transform(const FilterView& filters, float* planes, const Threads& threads) const {
  // Some rows of a panel at a time are put in that panel's order, so that the transform writes them so too.
  constexpr int64_t kRows = 32;
  const int64_t width = panel_width();
  const int64_t pieces = divide_up(inputs_, kRows);
  threads.for_each(divide_up(outputs_, width) * pieces, [&](int64_t index) {
    const int64_t column = index / pieces * width;
    const int64_t row = index % pieces * kRows;
    FilterView piece = filters;
    piece.shape[1] = std::min(width, outputs_ - column);
    piece.shape[2] = std::min(kRows, inputs_ - row);
    piece.advance(column * filters.strides[1] + row * filters.strides[2]);
    const int64_t floats = piece.shape[2] * width;
    auto* taps = reinterpret_cast<float*>(thread_scratch(9 * floats * sizeof(float)));
    pack_filter_panels(piece, {width, 1, floats, 0}, taps, Threads());
    winograd_filters(taps, floats, planes + column * inputs_ + row * width, filter_stride());
  });
}

void WinogradFilters::emit(Binder& b, const Window& window, const PackedFilters::Output& output) const {
  const Tiling tiling(window, b.input(0).shape[0], inputs_, outputs_);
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
  const size_t bytes = kWinogradPlanes * (in_stride + out_stride) * sizeof(float);
  const Place scratch = shared ? b.scratch(bytes) : Place();

  b.emit([=, *this](const Frame& frame) {
    const Epilogue epilogue = {1, frame.at(output.bias), frame.at(output.residual), outputs_,
                               output.activation};
    const Threads within = shared ? frame.threads() : Threads();
    frame.threads().for_each(divide_up(tiling.count(), group), [&](int64_t index) {
      float* inputs = shared ? frame.at(scratch) : reinterpret_cast<float*>(thread_scratch(bytes));
      float* products = inputs + kWinogradPlanes * in_stride;
      const int64_t first = index * group;
      const int64_t count = std::min(group, tiling.count() - first);
      within.for_each(
          count, [&](int64_t i) { tiling.read(frame.at(in), first + i, inputs + i * inputs_, in_stride); });
      within.for_each(kWinogradPlanes, [&](int64_t plane) {
        gemm(inputs + plane * in_stride, inputs_, count,
             PackedMatrix(planes_.at(frame) + plane * filter_stride(), inputs_, outputs_),
             products + plane * out_stride, outputs_);
      });
      within.for_each(count, [&](int64_t i) {
        tiling.write(products + i * outputs_, out_stride, first + i, frame.at(output.place), epilogue);
      });
    });
  });
}

}  // namespace tensorgraft
