#include "core/arrays/strided_copy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <string>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"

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
  for (int64_t j = square_width; j < width; ++j) {
    for (int64_t i = 0; i < height; ++i) out[i * out_stride + j * out_step] = in[i + j * in_stride];
  }
  for (int64_t i = square_height; i < height; ++i) {
    for (int64_t j = 0; j < square_width; ++j) out[i * out_stride + j * out_step] = in[i + j * in_stride];
  }
}

/// Runs up to this length are copied several to a step of the nest, which would cost more than one of them.
constexpr int64_t kShortRun = 64;

/// `runs` runs of `length` elements. The steps are those between runs, and then within one.
template <class T>
void copy_runs(const T* in, std::array<int64_t, 2> in_steps, T* out, std::array<int64_t, 2> out_steps,
               int64_t runs, int64_t length) {
  const bool is_worth_a_call = length * sizeof(T) >= 32 && out_steps[1] == 1;
  for (int64_t run = 0; run < runs; ++run) {
    const T* from = in + run * in_steps[0];
    T* to = out + run * out_steps[0];
    if (is_worth_a_call && in_steps[1] == 1) {
      std::copy_n(from, length, to);
    } else if (is_worth_a_call && in_steps[1] == 0) {
      vector_loop(length, [to, value = *from](int64_t i) { to[i] = value; });
    } else {
      for (int64_t i = 0; i < length; ++i) to[i * out_steps[1]] = from[i * in_steps[1]];
    }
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
  if (nest_.size() == 0 || last == 0) return;
  size_t read = merged(last).from == 0 || merged(last).from == 1 ? last : 0;
  while (read < last && merged(read).from != 1) ++read;
  if (read == last && merged(last).size > kShortRun) return;
  if (read < last) read_axis_ = merged(read);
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
    const Axis run = write_axis_;
    threads.for_ranges(nest_.size(), run.size, [&](int64_t begin, int64_t end) {
      nest_.for_each_run(begin, end, [&](const int64_t* offsets, int64_t count) {
        const T* in = from + offsets[0];
        T* out = to + offsets[1];
        run.size == 1 ? copy_runs(in, {0, from_step}, out, {0, to_step}, 1, count)
                      : copy_runs(in, {from_step, run.from}, out, {to_step, run.to}, count, run.size);
      });
    });
    return;
  }
  const Axis read = read_axis_;
  const Axis write = write_axis_;
  // A narrow tile, as of an image's three channels, is longer, to be worth the same.
  const int64_t tall = kTile * (kTile / std::min(kTile, write.size));
  // Long lines of the result are written four cache lines at a time, as their starts may share a set.
  const int64_t wide = kTile * std::max<int64_t>(kTile / read.size, write.size > 4 * read.size ? 4 : 1);
  const int64_t columns = divide_up(write.size, wide);
  const int64_t tiles = divide_up(read.size, tall) * columns;
  const int64_t cost = std::min(tall, read.size) * std::min(wide, write.size);
  threads.for_ranges(nest_.size() * tiles, cost, [&](int64_t begin, int64_t end) {
    int64_t row = begin % tiles / columns * tall;
    int64_t column = begin % columns * wide;
    nest_.for_each_run(begin / tiles, divide_up(end, tiles), [&](const int64_t* offsets, int64_t planes) {
      for (int64_t plane = 0; plane < planes; ++plane, row = 0) {
        const T* in = from + offsets[0] + plane * nest_.inner_stride(0);
        T* out = to + offsets[1] + plane * nest_.inner_stride(1);
        for (; row < read.size; row += tall, column = 0) {
          for (; column < write.size && begin < end; column += wide, ++begin) {
            transpose_tile(in + row + column * write.from, write.from,
                           out + row * read.to + column * write.to, read.to, write.to,
                           std::min(tall, read.size - row), std::min(wide, write.size - column));
          }
          if (begin == end) return;
        }
      }
    });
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
