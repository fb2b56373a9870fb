#include "cpu/conv/spread_filters.h"

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "core/memory/memory.h"
#include "core/threads/watch.h"
#include "kernels/conv/pixel_runs.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"

namespace tensorgraft {
namespace {

PackedFilters pack_by_taps(const Weight& weight, const Lowering& l) {
  const int64_t inputs = weight.shape()[0];
  const int64_t outputs = weight.shape()[1];
  const int64_t columns = weight.size() / inputs;
  const Ints shape = {inputs, outputs, columns / outputs};
  Tensor matrix(DType::kFloat32, {inputs, columns});
  StridedCopy(DType::kFloat32, shape, dense_strides(shape), Ints{columns, 1, outputs})(
      weight.unaligned_bytes(), matrix.bytes(), l.threads());
  const FilterView view = {matrix.bytes(), {1, columns, inputs}, {0, 1, columns}};
  return {view, l.store(), l.threads(), PackedFilters::product_form(view.shape)};
}

/// The first i from 0 on for which `i * stride` is at least `position`.
int64_t first_to_reach(int64_t position, int64_t stride) {
  return divide_up(std::max<int64_t>(position, 0), stride);
}

}  // namespace

/// The convolution for one size of input. A *row* is all that has one position along the first spatial axis,
/// and each task makes a band of one image's output rows.
struct SpreadFilters::Bound {
  struct Band {
    float* image;
    int64_t begin;
    int64_t end;
  };

  int64_t reach() const { return (window.kernel[0] - 1) * window.dilations[0] + 1; }

  void run(const Frame& frame) const {
    if (shared.buffer >= 0) {
      matrix.multiply(matrix.floats().constant, frame.at(in), images * window.input[0] * input_row,
                      frame.at(shared), {}, frame.threads());
    }
    frame.threads().for_each(images * bands,
                             [&](int64_t task) { make_band(frame, task / bands, task % bands); });
  }

  void make_band(const Frame& frame, int64_t image, int64_t index) const {
    const int64_t stride = window.strides[0];
    const int64_t pad = window.pads_begin[0];
    const auto edge = [&](int64_t band) {
      // Where no taps overlap, an edge between two input rows has neither of them multiplied twice.
      const int64_t row =
          std::clamp<int64_t>(window.input[0] * band / bands * stride - pad, 0, window.output[0]);
      return band == 0 ? 0 : band == bands ? window.output[0] : row;
    };
    const Band band = {frame.at(out) + image * window.output[0] * output_row, edge(index), edge(index + 1)};
    const auto within = [&](int64_t row) { return std::clamp(row, band.begin, band.end); };
    auto* products =
        reinterpret_cast<float*>(thread_scratch(shared.buffer < 0 ? group * columns * sizeof(float) : 0));

    // Rows get the bias just before the first tap reaches them, and the activation once the last one has.
    int64_t started = band.begin;
    int64_t finished = band.begin;
    const auto start_up_to = [&](int64_t row) {
      start(frame.at(bias), band.image + started * output_row, (row - started) * output_row);
      started = row;
    };
    const auto finish_up_to = [&](int64_t row) {
      activate_rows(activation, band.image + finished * output_row, 1, (row - finished) * output_row, 0);
      finished = row;
    };
    const int64_t end = std::min(window.input[0], first_to_reach(band.end + pad, stride)) * input_row;
    int64_t pixel = first_to_reach(band.begin + pad - reach() + 1, stride) * input_row;
    for (int64_t count = 0; pixel < end && band.begin < band.end; pixel += count) {
      count = divide_up(end - pixel, divide_up(end - pixel, group));
      const int64_t at = image * window.input[0] * input_row + pixel;
      if (shared.buffer < 0)
        matrix.multiply(matrix.floats().constant, frame.at(in) + at * inputs, count, products, {}, Threads());
      start_up_to(within((pixel + count - 1) / input_row * stride - pad + reach()));
      spread(shared.buffer < 0 ? products : frame.at(shared) + at * columns, pixel, count, band);
      finish_up_to(std::min(started, within((pixel + count) / input_row * stride - pad)));
      pace(count * columns);
    }
    start_up_to(band.end);
    finish_up_to(band.end);
  }

  void start(const float* biases, float* to, int64_t floats) const {
    constexpr int64_t kLongestCopy = 2048;
    if (floats == 0) return;
    biases != nullptr ? std::copy_n(biases, outputs, to) : std::fill_n(to, outputs, 0.0F);
    for (int64_t done = outputs, source = outputs; done < floats;) {
      const int64_t count = std::min(source, floats - done);
      std::copy_n(to, count, to + done);
      done += count;
      if (source < kLongestCopy) source = done;
      pace(count);
    }
  }

  /// Adds the products of `count` pixels to the band. The taps go from last to first, so that each output
  /// takes its terms in the order of the pixels, however those are grouped.
  void spread(const float* products, int64_t pixel, int64_t count, const Band& band) const {
    const Window& w = window;
    const size_t last = w.input.size() - 1;
    const auto low = [&](size_t axis) { return axis == 0 ? band.begin : 0; };
    const auto high = [&](size_t axis) { return axis == 0 ? band.end : w.output[axis]; };
    for (int64_t done = 0, length = 0; done < count; done += length) {
      const int64_t x = (pixel + done) % w.input[last];
      length = std::min(count - done, w.input[last] - x);
      for (int64_t outer = columns / outputs / w.kernel[last]; outer-- > 0;) {
        int64_t offset = 0;
        bool is_inside = true;
        int64_t line = (pixel + done) / w.input[last];
        for (int64_t axis = std::ssize(w.input) - 2, tap = outer; axis >= 0 && is_inside; --axis) {
          const int64_t position = line % w.input[axis] * w.strides[axis] +
                                   tap % w.kernel[axis] * w.dilations[axis] - w.pads_begin[axis];
          is_inside = position >= low(axis) && position < high(axis);
          offset += position * output_strides[axis];
          line /= w.input[axis];
          tap /= w.kernel[axis];
        }
        for (int64_t tap = w.kernel[last]; is_inside && tap-- > 0;) {
          const int64_t origin = x * w.strides[last] + tap * w.dilations[last] - w.pads_begin[last];
          const int64_t first = first_to_reach(low(last) - origin, w.strides[last]);
          const int64_t end = std::min(length, first_to_reach(high(last) - origin, w.strides[last]));
          if (first >= end) continue;
          add_runs(products + (done + first) * columns + (outer * w.kernel[last] + tap) * outputs, columns,
                   end - first, outputs, band.image + (offset + origin + first * w.strides[last]) * outputs,
                   (end - first > 1 ? w.strides[last] : 0) * outputs);
        }
      }
    }
  }

  PackedFilters matrix;
  Activation activation;
  Window window;
  Ints output_strides;  ///< In pixels.
  int64_t images = 0;
  int64_t inputs = 0;
  int64_t outputs = 0;
  int64_t columns = 0;
  int64_t input_row = 0;   ///< In pixels.
  int64_t output_row = 0;  ///< In floats.
  int64_t group = 0;       ///< The most pixels that are multiplied at once.
  int64_t bands = 1;       ///< Of each image.
  Place in;
  Place bias;
  Place out;
  Place shared;  ///< The products of all the pixels, if the threads make those together first.
};

bool SpreadFilters::suits(const Node& node) {
  constexpr int64_t kLeastInputs = 8;
  // The products of a few dozen pixels must stay near the cache.
  constexpr int64_t kMostColumns = 1 << 16;
  if (!node.is("ConvTranspose") || node.input(1) == nullptr || !node.input(1)->constant()) return false;
  const Weight& weight = *node.input(1)->constant();
  const Attribute* group = node.attribute("group");
  return weight.dtype() == DType::kFloat32 && weight.shape().size() >= 3 && weight.size() > 0 &&
         weight.shape()[0] >= kLeastInputs && weight.size() / weight.shape()[0] <= kMostColumns &&
         (group == nullptr || (group->get<int64_t>() != nullptr && *group->get<int64_t>() == 1));
}

SpreadFilters::SpreadFilters(const Lowering& l)
    : call_(l), shape_(l.constant(1)->shape()), matrix_(pack_by_taps(*l.constant(1), l)) {
  l.constant(1)->release();
}

void SpreadFilters::emit(Binder& b, const Activation& activation) const {
  const Ints order = channels_last(b.input(0).rank());
  const Array x = b.input_in_order(0, order);
  Bound bound = {matrix_, activation, conv_transpose_window(call_, x.shape, shape_)};
  const Window& w = bound.window;
  bound.output_strides = dense_strides(w.output);
  bound.images = x.shape[0];
  bound.inputs = shape_[0];
  bound.outputs = shape_[1];
  bound.columns = element_count(shape_) / shape_[0];
  bound.input_row = element_count(IntSpan(w.input).subspan(1));
  bound.output_row = element_count(IntSpan(w.output).subspan(1)) * bound.outputs;
  bound.in = x.place;
  bound.bias = b.dense_input(2).place;
  bound.out = b.output_in_order(0, order).place;
  b.count_multiplies(x.size() * bound.columns);

  // A group's products take an eighth of the second-level cache, unless it would then be too few rows to
  // repay reading the filters.
  constexpr int64_t kLeastPixels = 8 * kTileRows;
  const int64_t pixel_bytes = bound.columns * static_cast<int64_t>(sizeof(float));
  bound.group = std::clamp(level2_cache_bytes() / 8 / pixel_bytes, kLeastPixels, 8 * kLeastPixels);
  const int64_t threads = b.threads().count();
  const int64_t pixels = x.size() / bound.inputs;
  if (pixels > 0 && pixels <= 2 * kLeastPixels * threads) bound.shared = b.scratch(pixels * pixel_bytes);
  // Finer bands let one thread help another, but both sides of an edge multiply the rows that reach across.
  const int64_t shortest_band = std::max(32 * ((bound.reach() - 1) / w.strides[0]),
                                         divide_up(2 * bound.group, std::max<int64_t>(1, bound.input_row)));
  const int64_t each = std::clamp<int64_t>(bound.images * w.input[0] / threads / shortest_band, 1, 4);
  bound.bands = std::max<int64_t>(1, std::min(w.input[0], divide_up(threads * each, bound.images)));
  b.emit([bound = std::move(bound)](const Frame& frame) { bound.run(frame); });
}

}  // namespace tensorgraft
