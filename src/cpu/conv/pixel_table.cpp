#include "cpu/conv/pixel_table.h"

#include <algorithm>

#include "core/memory/memory.h"
#include "kernels/conv/depthwise.h"

namespace tensorgraft {

PixelTable::PixelTable(Window window, int64_t images, int64_t channels, float padding, int64_t padding_floats)
    : window_(std::move(window)),
      channels_(channels),
      taps_(element_count(window_.kernel)),
      pixels_(images * element_count(window_.output)),
      padding_(padding_floats, padding) {}

const float* PixelTable::input_line(const float* images, int64_t line, int64_t tap) const {
  const Window& w = window_;
  int64_t stride = w.input.back() * channels_;
  for (size_t axis = w.kernel.size() - 1; axis-- > 0;) {
    const int64_t position = line % w.output[axis] * w.strides[axis] +
                             tap % w.kernel[axis] * w.dilations[axis] - w.pads_begin[axis];
    if (position < 0 || position >= w.input[axis]) return nullptr;
    images += position * stride;
    stride *= w.input[axis];
    line /= w.output[axis];
    tap /= w.kernel[axis];
  }
  return images + line * stride;
}

inline void PixelTable::point_along(const float* line, int64_t x, int64_t step, int64_t count,
                                    const float** entries) const {
  const auto width = static_cast<uint64_t>(line != nullptr ? window_.input.back() : 0);
  const int64_t channels = channels_;
  const float* padding = padding_.data();
  const auto is_outside = [&](int64_t i) { return static_cast<uint64_t>(x + i * step) >= width; };
  int64_t first = 0;
  while (first < count && is_outside(first)) entries[first++] = padding;
  while (first < count && is_outside(count - 1)) entries[--count] = padding;
  if (first < count)
    point_in_steps(line + (x + first * step) * channels, step * channels, count - first, entries + first);
}

void PixelTable::locate(const float* images, int64_t first, int64_t count, const float** table) const {
  const Window& w = window_;
  const int64_t stride = w.strides.back();
  const int64_t outer_taps = taps_ / w.kernel.back();

  int64_t line = first / w.output.back();
  for (int64_t done = 0, start = first % w.output.back(); done < count; start = 0, ++line) {
    const int64_t length = std::min(count - done, w.output.back() - start);
    const float** entries = table + done;
    for (int64_t outer = 0; outer < outer_taps; ++outer) {
      const float* source = input_line(images, line, outer);

      for (int64_t tap = 0; tap < w.kernel.back(); ++tap, entries += count) {
        point_along(source, start * stride + tap * w.dilations.back() - w.pads_begin.back(), stride, length,
                    entries);
      }
    }
    done += length;
  }
}

void PixelTable::for_each_group(const float* images, float* out, int64_t channels, int64_t products,
                                const Threads& threads,
                                FunctionRef<void(const WindowRows&, int64_t)> visit) const {
  // The table stays within a few kilobytes, and a group is whole tiles of four, six or eight pixels.
  constexpr int64_t kTiles = 24;
  const int64_t group = round_up(divide_up(512, taps_), kTiles);
  threads.for_ranges(pixels_, products / 4 + taps_, [&](int64_t begin, int64_t end) {
    auto* table = reinterpret_cast<const float**>(
        thread_scratch(std::min(group, end - begin) * taps_ * sizeof(float*)));
    for (int64_t first = begin; first < end; first += group) {
      const int64_t count = std::min(group, end - first);
      locate(images, first, count, table);
      visit({table, count, taps_, channels, out + first * channels}, first);
    }
  });
}

bool PixelTable::suits_depthwise_lines(const Window& window, int64_t channels) {
  const int64_t dilation = window.dilations.back();
  const bool fills_runs = dilation > 0 && window.strides.back() == 1 &&
                          window.output.back() >= dilation * (DepthwiseLine::kRun - 1);
  return (dilation == 1 || fills_runs) && DepthwiseLine::supports(window.strides.back(), channels);
}

void PixelTable::convolve_depthwise(const float* images, const float* weights, float* out,
                                    const Epilogue& epilogue, const Threads& threads) const {
  // A dilated line is so many plain ones, interleaved.
  const int64_t phases = window_.dilations.back();
  const int64_t length = window_.output.back();
  const int64_t runs = divide_up(divide_up(length, phases), DepthwiseLine::kRun);
  threads.for_ranges(pixels_ / length * runs, phases * taps_ * channels_, [&](int64_t begin, int64_t end) {
    const int64_t lines = taps_ / window_.kernel.back();
    auto* inputs = reinterpret_cast<const float**>(thread_scratch(lines * sizeof(float*)));
    DepthwiseLine part = {.width = window_.kernel.back(),
                          .step = window_.strides.back(),
                          .lines = lines,
                          .channels = channels_,
                          .weights = weights,
                          .weight_stride = channels_,
                          .inputs = inputs,
                          .input_stride = phases * channels_,
                          .out_stride = phases * channels_};
    for (int64_t line = begin / runs; line * runs < end; ++line) {
      const int64_t x = std::max<int64_t>(0, begin - line * runs) * DepthwiseLine::kRun * phases;
      const int64_t x_end = std::min(length, (end - line * runs) * DepthwiseLine::kRun * phases);
      for (int64_t first = x; first < std::min(x + phases, x_end); ++first) {
        const int64_t start = first * part.step - window_.pads_begin.back();
        const int64_t phase = (start % phases + phases) % phases;
        for (int64_t tap = 0; tap < lines; ++tap) {
          const float* input = input_line(images, line, tap);
          inputs[tap] = input != nullptr ? input + phase * channels_ : nullptr;
        }
        part.length = divide_up(window_.input.back() - phase, phases);
        part.first = (start - phase) / phases;
        part.pixels = divide_up(x_end - first, phases);
        part.out = out + (line * length + first) * channels_;
        Epilogue rest = epilogue.at(line * length + first, 0);
        rest.residual_stride *= phases;
        part.convolve(rest);
      }
    }
  });
}

}  // namespace tensorgraft
