#include "cpu/conv/padded_images.h"

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "core/memory/memory.h"

namespace tensorgraft {

PaddedImages::PaddedImages(Window window, IntSpan shape, int64_t element_bytes, bool is_always_copied)
    : window_(std::move(window)),
      images_(shape[0]),
      channels_(shape[1]),
      pixel_bytes_(shape[1] * element_bytes),
      is_copied_(is_always_copied) {
  const Window& w = window_;
  for (size_t axis = 0; axis < w.kernel.size(); ++axis) {
    sizes_.push_back((w.output[axis] - 1) * w.strides[axis] + (w.kernel[axis] - 1) * w.dilations[axis] + 1);
    is_copied_ = is_copied_ || w.pads_begin[axis] > 0 || sizes_.back() > w.input[axis];
  }
  if (!is_copied_) sizes_ = w.input;
}

size_t PaddedImages::bytes() const {
  return element_count(Ints{images_, element_count(sizes_), pixel_bytes_}) + kAlignment;
}

RowGrid PaddedImages::windows(bool in_lines) const {
  const Window& w = window_;
  RowGrid grid = {
      .sizes = {images_}, .strides = {element_count(sizes_) * pixel_bytes_}, .has_slack = is_copied_};
  int64_t pitch = grid.strides[0];
  for (size_t axis = 0; axis < sizes_.size(); ++axis) {
    pitch /= sizes_[axis];
    const int64_t stride = w.strides[axis] * pitch;
    if (grid.strides.back() == w.output[axis] * stride) {
      grid.sizes.back() *= w.output[axis];
      grid.strides.back() = stride;
    } else {
      grid.sizes.push_back(w.output[axis]);
      grid.strides.push_back(stride);
    }
    if (in_lines && axis + 1 == sizes_.size()) break;
    Ints offsets;
    for (const int64_t outer : grid.offsets) {
      for (int64_t tap = 0; tap < w.kernel[axis]; ++tap)
        offsets.push_back(outer + tap * w.dilations[axis] * pitch);
    }
    grid.offsets = std::move(offsets);
  }
  return grid;
}

int64_t PaddedImages::source_line(int64_t line) const {
  int64_t source = 0;
  int64_t lines = 1;
  for (size_t axis = sizes_.size() - 1; axis-- > 0; line /= sizes_[axis]) {
    const int64_t position = line % sizes_[axis] - window_.pads_begin[axis];
    if (position < 0 || position >= window_.input[axis]) return -1;
    source += position * lines;
    lines *= window_.input[axis];
  }
  return source + line * lines;
}

void PaddedImages::copy(uint8_t* to, uint8_t padding, const Threads& threads,
                        FunctionRef<void(int64_t, int64_t, uint8_t*)> convert) const {
  const int64_t length = sizes_.back();
  const int64_t left = window_.pads_begin.back();
  const int64_t width = window_.input.back();
  threads.for_ranges(images_ * element_count(sizes_), pixel_bytes_ / 2 + 1, [&](int64_t begin, int64_t end) {
    for (int64_t line = begin / length; line * length < end; ++line) {
      const auto pixel = [&](int64_t x) { return to + (line * length + x) * pixel_bytes_; };
      const int64_t first = std::max<int64_t>(0, begin - line * length);
      const int64_t last = std::min(length, end - line * length);
      const int64_t source = source_line(line);
      const int64_t inside = std::clamp(left, first, last);
      const int64_t outside = source < 0 ? inside : std::clamp(left + width, first, last);
      std::fill(pixel(first), pixel(inside), padding);
      if (inside < outside)
        convert((source * width + inside - left) * channels_, (outside - inside) * channels_, pixel(inside));
      std::fill(pixel(outside), pixel(last), padding);
    }
  });
}

std::vector<std::byte> with_inputs_last(const Weight& filters) {
  const int64_t inputs = filters.shape()[1];
  const int64_t taps = filters.size() / filters.shape()[0] / inputs;
  std::vector<std::byte> result(filters.size() * size_of(filters.dtype()));
  StridedCopy(filters.dtype(), Ints{filters.shape()[0], inputs, taps}, Ints{inputs * taps, taps, 1},
              Ints{inputs * taps, 1, inputs})(filters.unaligned_bytes(), result.data());
  return result;
}

}  // namespace tensorgraft
