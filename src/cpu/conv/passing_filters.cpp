#include "cpu/conv/passing_filters.h"

#include <algorithm>

#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "cpu/conv/pixel_table.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"

namespace tensorgraft {
namespace {

/// Multiplies a few rows at a time, and in between fetches the first `inputs` of the filters that come next.
/// Each output's are a short run far from the others, which the hardware does not foresee.
void multiply_and_fetch(const PanelProduct& whole, const FilterView& next, int64_t inputs) {
  constexpr int64_t kRows = 2 * kTileRows;
  const bool is_run = next.strides[2] == whole.taps;
  const int64_t bytes = is_run ? inputs * whole.taps * static_cast<int64_t>(sizeof(float)) : 0;
  PanelProduct part = whole;
  for (int64_t row = 0, output = 0; row < whole.rows; row += part.rows) {
    part.rows = whole.rows - row < kRows + kTileRows ? whole.rows - row : kRows;
    for (; output < whole.columns * (row + part.rows) / whole.rows; ++output) {
      const std::byte* run = next.data + output * next.strides[1] * static_cast<int64_t>(sizeof(float));
      for (int64_t at = 0; at < bytes; at += kAlignment) __builtin_prefetch(run + at, 0, 2);
    }
    part.table = whole.table + row;
    part.c = whole.c + row * whole.c_stride;
    part.epilogue = whole.epilogue.at(row, 0);
    multiply_panel(part);
  }
}

/// Makes the outputs of the panel that `filters` holds, for every pixel.
void convolve_by_pieces(FilterView filters, const PixelTable& pixels, const float* in, PanelProduct product) {
  const int64_t inputs = filters.shape[2];
  const int64_t width = panel_width();
  const int64_t input_floats = pixels.taps() * width;
  // A piece takes an eighth of the second-level cache.
  const int64_t most = std::max<int64_t>(1, level2_cache_bytes() / 8 / sizeof(float) / input_floats);
  const int64_t piece = divide_up(inputs, divide_up(inputs, most));
  auto* packed = reinterpret_cast<float*>(thread_scratch(piece * input_floats * sizeof(float) +
                                                         pixels.taps() * pixels.pixels() * sizeof(float*)));
  auto* table = reinterpret_cast<const float**>(packed + piece * input_floats);
  pixels.locate(in, 0, pixels.pixels(), table);
  const Epilogue epilogue = product.epilogue;
  product.table = table;
  product.a_stride = product.rows = pixels.pixels();
  product.taps = pixels.taps();
  product.b = packed;
  product.b_stride = width;
  for (int64_t first = 0; first < inputs; first += piece) {
    product.depth = filters.shape[2] = std::min(piece, inputs - first);
    pack_filter_panels(filters, {width, 1, product.depth * width, 0}, packed, Threads());
    product.table_offset = first;
    product.accumulate = first > 0;
    product.epilogue = first + piece >= inputs ? epilogue : Epilogue();
    const int64_t following = std::min(piece, inputs - first - product.depth);
    if (following > 0) filters.advance(piece * filters.strides[2]);
    multiply_and_fetch(product, filters, following);
    pace(product.rows * product.taps * product.depth);
  }
}

}  // namespace

bool PassingFilters::suits(const FilterView& filters, const Window& window, int64_t images, int threads) {
  constexpr int64_t kMostPixels = 96 * kTileRows;
  constexpr int64_t kLeastInputs = 32;
  const Ints& shape = filters.shape;
  // The threads share out whole panels.
  const int64_t panels = divide_up(shape[1], panel_width());
  return shape[0] == 1 && shape[1] >= panel_width() && shape[2] >= kLeastInputs &&
         element_count(IntSpan(shape).subspan(2)) <= kLongestSum &&
         images * element_count(window.output) <= kMostPixels &&
         (panels % threads == 0 || panels >= 4 * threads);
}

void PassingFilters::emit(Binder& b, const Window& window, const PackedFilters::Output& output) const {
  const int64_t inputs = filters_.shape[2];
  const int64_t outputs = filters_.shape[1];
  b.count_multiplies(element_count(b.output_shape()) * element_count(window.kernel) * inputs);
  b.emit([filters = filters_, pixels = PixelTable(window, b.input(0).shape[0], inputs, 0, inputs), outputs,
          output, in = b.input_in_order(0, channels_last(b.input(0).rank())).place](const Frame& frame) {
    const Epilogue epilogue = {1, frame.at(output.bias), frame.at(output.residual), outputs,
                               output.activation};
    frame.threads().for_each(divide_up(outputs, panel_width()), [&](int64_t index) {
      const int64_t column = index * panel_width();
      FilterView panel = filters.at(frame);
      panel.advance(column * panel.strides[1]);
      panel.shape[1] = std::min(panel_width(), outputs - column);
      convolve_by_pieces(panel, pixels, frame.at(in),
                         {.c = frame.at(output.place) + column,
                          .c_stride = outputs,
                          .columns = panel.shape[1],
                          .epilogue = epilogue.at(0, column)});
    });
  });
}

}  // namespace tensorgraft
