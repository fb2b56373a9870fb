#include "core/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <string>

namespace tensorgraft {
namespace {

/// An element that may be unaligned, as weights in a mapped file are.
template <size_t kSize>
using Bytes = std::array<std::byte, kSize>;

/// Sixteen floats fill a cache line, so a tile uses the whole of every line that it touches.
constexpr int64_t kTile = 16;

}  // namespace

StridedCopy::StridedCopy(DType dtype, IntSpan shape, IntSpan from_strides, IntSpan to_strides)
    : dtype_(dtype) {
  std::vector<size_t> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return to_strides[a] > to_strides[b]; });
  Ints sizes;
  std::vector<Ints> strides(2);
  const auto add = [&](const Axis& axis) {
    sizes.push_back(axis.size);
    strides[0].push_back(axis.from);
    strides[1].push_back(axis.to);
  };
  for (const size_t axis : order) add({shape[axis], from_strides[axis], to_strides[axis]});
  nest_ = LoopNest(sizes, strides);

  const size_t last = nest_.shape().size() - 1;
  const auto merged = [&](size_t axis) {
    return Axis{nest_.shape()[axis], nest_.stride(0, axis), nest_.stride(1, axis)};
  };
  if (nest_.size() == 0 || merged(last).from == 0 || merged(last).from == 1) return;
  size_t read = 0;
  while (read < last && merged(read).from != 1) ++read;
  if (read == last) return;
  read_axis_ = merged(read);
  write_axis_ = merged(last);
  sizes.clear();
  strides.assign(2, {});
  for (size_t axis = 0; axis < last; ++axis) {
    if (axis != read) add(merged(axis));
  }
  nest_ = LoopNest(sizes, strides);
}

template <class T>
void StridedCopy::copy(const T* from, T* to, const Threads& threads) const {
  if (read_axis_.size == 1) {
    const int64_t from_step = nest_.inner_stride(0);
    const int64_t to_step = nest_.inner_stride(1);
    threads.for_ranges(nest_.size(), 1, [&](int64_t begin, int64_t end) {
      nest_.for_each_run(begin, end, [&](const int64_t* offsets, int64_t length) {
        const T* in = from + offsets[0];
        T* out = to + offsets[1];
        if (from_step == 1 && to_step == 1) {
          std::copy_n(in, length, out);
        } else if (from_step == 0 && to_step == 1) {
          std::fill_n(out, length, T(*in));
        } else {
          for (int64_t i = 0; i < length; ++i) out[i * to_step] = in[i * from_step];
        }
      });
    });
    return;
  }
  const Axis read = read_axis_;
  const Axis write = write_axis_;
  const int64_t columns = divide_up(write.size, kTile);
  const int64_t tiles = divide_up(read.size, kTile) * columns;
  threads.for_ranges(nest_.size() * tiles, kTile * kTile, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin / tiles; plane * tiles < end; ++plane) {
      nest_.for_each_run(plane, plane + 1, [&](const int64_t* offsets, int64_t /*length*/) {
        const int64_t stop = std::min(tiles, end - plane * tiles);
        for (int64_t tile = std::max<int64_t>(0, begin - plane * tiles); tile < stop; ++tile) {
          const int64_t row = tile / columns * kTile;
          const int64_t column = tile % columns * kTile;
          const int64_t height = std::min(kTile, read.size - row);
          const int64_t width = std::min(kTile, write.size - column);
          const T* in = from + offsets[0] + row + column * write.from;
          T* out = to + offsets[1] + row * read.to + column * write.to;
          for (int64_t i = 0; i < height; ++i, ++in, out += read.to) {
            for (int64_t j = 0; j < width; ++j) out[j * write.to] = in[j * write.from];
          }
        }
      });
    }
  });
}

void StridedCopy::operator()(const std::byte* from, std::byte* to, const Threads& threads) const {
  if (nest_.size() == 0) return;
  const auto as = [&]<class T>(const T& /*tag*/) {
    copy(reinterpret_cast<const T*>(from), reinterpret_cast<T*>(to), threads);
  };
  if (dtype_ == DType::kString) return as(std::string());
  switch (size_of(dtype_)) {
    case 1:
      return as(Bytes<1>());
    case 2:
      return as(Bytes<2>());
    case 4:
      return as(Bytes<4>());
    case 8:
      return as(Bytes<8>());
    default:
      return as(Bytes<16>());
  }
}

void copy_elements(DType dtype, const std::byte* from, std::byte* to, int64_t count) {
  if (dtype == DType::kString) {
    std::copy_n(reinterpret_cast<const std::string*>(from), count, reinterpret_cast<std::string*>(to));
  } else if (count > 0) {
    std::memcpy(to, from, static_cast<size_t>(count) * size_of(dtype));
  }
}

}  // namespace tensorgraft
