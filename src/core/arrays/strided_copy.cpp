#include "core/arrays/strided_copy.h"
#include "core/threads/watch.h"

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

/// Transposes four rows of four 4-byte elements, in the 16-byte vectors that every 64-bit CPU has.
void transpose_square(const Bytes<4>* in, int64_t in_stride, Bytes<4>* out, int64_t out_stride) {
  using Four = uint32_t __attribute__((vector_size(16)));
  Four rows[4];
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i) std::memcpy(&rows[i], in + i * in_stride, sizeof(Four));
  const Four low01 = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5);
  const Four high01 = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7);
  const Four low23 = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5);
  const Four high23 = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
  const Four columns[4] = {__builtin_shufflevector(low01, low23, 0, 1, 4, 5),
                           __builtin_shufflevector(low01, low23, 2, 3, 6, 7),
                           __builtin_shufflevector(high01, high23, 0, 1, 4, 5),
                           __builtin_shufflevector(high01, high23, 2, 3, 6, 7)};
#pragma GCC unroll 4
  for (int i = 0; i < 4; ++i)
    std::memcpy(static_cast<void*>(out + i * out_stride), &columns[i], sizeof(Four));
}

/// Transposes a whole tile of bytes. Interleaving its upper and lower halves rotates the eight bits of a
/// byte's position by one, so four rounds swap rows and columns.
void transpose_square(const Bytes<1>* in, int64_t in_stride, Bytes<1>* out, int64_t out_stride) {
  using Row = uint8_t __attribute__((vector_size(kTile)));
  Row rows[2][kTile];
#pragma GCC unroll 16
  for (int i = 0; i < kTile; ++i) std::memcpy(&rows[0][i], in + i * in_stride, sizeof(Row));
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
#pragma GCC unroll 8
    for (int i = 0; i < kTile / 2; ++i) {
      const Row a = rows[round % 2][i];
      const Row b = rows[round % 2][i + kTile / 2];
      Row* to = &rows[1 - round % 2][2 * i];
      to[0] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      to[1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < kTile; ++i)
    std::memcpy(static_cast<void*>(out + i * out_stride), &rows[0][i], sizeof(Row));
}

/// out[i * out_stride + j * out_step] = in[i + j * in_stride]
template <class T>
void transpose_tile(const T* in, int64_t in_stride, T* out, int64_t out_stride, int64_t out_step,
                    int64_t height, int64_t width) {
  int64_t square_height = 0;
  int64_t square_width = 0;
  if constexpr (sizeof(T) == 4 || sizeof(T) == 1) {
    constexpr int64_t kSide = 16 / sizeof(T);
    square_height = out_step == 1 ? height / kSide * kSide : 0;
    square_width = width / kSide * kSide;
    for (int64_t i = 0; i < square_height; i += kSide) {
      for (int64_t j = 0; j < square_width; j += kSide) {
        transpose_square(in + i + j * in_stride, in_stride, out + i * out_stride + j, out_stride);
      }
    }
  }
  for (int64_t j = 0; j < width; ++j) {
    for (int64_t i = j < square_width ? square_height : 0; i < height; ++i)
      out[i * out_stride + j * out_step] = in[i + j * in_stride];
  }
}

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
  // A narrow tile, as of an image's three channels, is taller, to be worth the same.
  const int64_t tall = kTile * (kTile / std::min(kTile, write.size));
  const int64_t tiles = divide_up(read.size, tall) * columns;
  threads.for_ranges(nest_.size() * tiles, kTile * kTile, [&](int64_t begin, int64_t end) {
    for (int64_t plane = begin / tiles; plane * tiles < end; ++plane) {
      nest_.for_each_run(plane, plane + 1, [&](const int64_t* offsets, int64_t /*length*/) {
        const int64_t stop = std::min(tiles, end - plane * tiles);
        for (int64_t tile = std::max<int64_t>(0, begin - plane * tiles); tile < stop; ++tile) {
          const int64_t row = tile / columns * tall;
          const int64_t column = tile % columns * kTile;
          const int64_t height = std::min(tall, read.size - row);
          const int64_t width = std::min(kTile, write.size - column);
          const T* in = from + offsets[0] + row + column * write.from;
          T* out = to + offsets[1] + row * read.to + column * write.to;
          transpose_tile(in, write.from, out, read.to, write.to, height, width);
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
    return paced_loop(count, [&](int64_t i) {
      reinterpret_cast<std::string*>(to)[i] = reinterpret_cast<const std::string*>(from)[i];
    });
  }
  // The C library is fastest on long pieces, which it copies past the caches.
  constexpr size_t kPiece = size_t{64} << 20;
  const size_t bytes = static_cast<size_t>(count) * size_of(dtype);
  for (size_t done = 0; done < bytes; done += kPiece) {
    if (done > 0) pace(kPiece);
    std::memcpy(to + done, from + done, std::min(kPiece, bytes - done));
  }
}

}  // namespace tensorgraft
