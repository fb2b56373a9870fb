// RotaryEmbedding: turns pairs of each head's elements by an angle that depends on the token's position.

#include <algorithm>

#include "core/arrays/vector_loop.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

enum Input { kX, kCos, kSin, kPositions };

void infer_rotary_embedding(Inference& in) {
  same_as_input(in);
  const Dims& x = in.shape(kX);
  if (x.size() != 3 && x.size() != 4) fail("the input must have rank 3 or 4 but is {}", in.describe(kX));
  const Dim head =
      x.size() == 4 ? x[3] : divide_evenly(x[2], positive_attribute(in, "num_heads"), "the hidden size");
  const Dim rotated =
      in.get_int("rotary_embedding_dim") == 0 ? head : positive_attribute(in, "rotary_embedding_dim");
  if (head.is_constant() && rotated.value() > head.value()) {
    fail("cannot rotate {} elements of a head of size {}", rotated.value(), head.value());
  }
  const Dim pairs = divide_evenly(rotated, 2, "the number of rotated elements");
  const Dim& tokens = x[x.size() - 2];
  const Dims& cache = in.shape_of_rank(kCos, in.has_input(kPositions) ? 2 : 3);
  if (in.has_input(kPositions)) {
    expect_integers(in, kPositions, "position_ids");
    const Dims& positions = in.shape_of_rank(kPositions, 2);
    expect_shape(in, kPositions, "position_ids", {differ(positions[0], 1) ? x[0] : positions[0], tokens});
    expect_shape(in, kCos, "cos_cache", {cache[0], pairs});
  } else {
    expect_shape(in, kCos, "cos_cache", {differ(cache[0], 1) ? x[0] : cache[0], tokens, pairs});
  }
  expect_shape(in, kSin, "sin_cache", cache);
}

/// The row of the caches for each token of the batch, or of the one sequence that stands for them all.
Ints cache_rows(KernelCall& k) {
  const Shape& cache = k.input(kCos).shape();
  if (!k.has_input(kPositions)) {
    Ints rows(cache[0] * cache[1]);
    for (size_t i = 0; i < rows.size(); ++i) rows[i] = static_cast<int64_t>(i);
    return rows;
  }
  Ints rows = to_vector<int64_t>(k.input(kPositions));
  for (const int64_t row : rows) {
    if (row < 0 || row >= cache[0]) fail("position {} is out of range for caches of {} rows", row, cache[0]);
  }
  return rows;
}

/// `count` elements of a cache, from `first` on. Only those are converted: a cache may be very long.
template <class T>
Tensor cache_part(const Tensor& cache, int64_t first, int64_t count) {
  const std::byte* start = cache.bytes() + first * size_of(cache.dtype());
  return convert(Tensor::borrow(cache.dtype(), {count}, start), dtype_of<T>());
}

template <class T>
void rotate_head(const T* x, const T* cos, const T* sin, int64_t pairs, bool interleaved, T* y) {
  const auto rotate = [=](int64_t i, int64_t first, int64_t second) {
    const T a = x[first];
    const T b = x[second];
    const T c = cos[i];
    const T s = sin[i];
    y[first] = c * a - s * b;
    y[second] = s * a + c * b;
  };
  if (interleaved) return vector_loop(pairs, [=](int64_t i) { rotate(i, 2 * i, 2 * i + 1); });
  vector_loop(pairs, [=](int64_t i) { rotate(i, i, i + pairs); });
}

template <class T>
void rotate_heads(KernelCall& k) {
  const T* x = k.input_as<T>(kX).data();
  const std::span<T> y = k.output_as<T>();
  if (y.empty()) return;
  const Shape& shape = k.input().shape();
  const int64_t size = shape.size() == 4 ? shape[3] : shape[2] / k.get_int("num_heads");
  const int64_t heads = shape.size() == 4 ? shape[1] : shape[2] / size;
  const int64_t tokens = shape[shape.size() - 2];
  const int64_t token_stride = shape.back();
  const int64_t head_stride = shape.size() == 4 ? tokens * size : size;
  const int64_t pairs = k.input(kCos).shape().back();
  const bool interleaved = k.get_bool("interleaved");
  const Ints rows = cache_rows(k);
  const int64_t first = *std::min_element(rows.begin(), rows.end());
  const int64_t count = *std::max_element(rows.begin(), rows.end()) + 1 - first;
  const Tensor cos = cache_part<T>(k.input(kCos), first * pairs, count * pairs);
  const Tensor sin = cache_part<T>(k.input(kSin), first * pairs, count * pairs);
  k.threads().for_ranges(shape[0] * tokens, heads * size / 2, [&](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) {
      const int64_t angles = (rows[token % rows.size()] - first) * pairs;
      int64_t at = token / tokens * tokens * heads * size + token % tokens * token_stride;
      for (int64_t head = 0; head < heads; ++head, at += head_stride) {
        rotate_head(x + at, &cos.data<T>()[angles], &sin.data<T>()[angles], pairs, interleaved, &y[at]);
        std::copy(x + at + 2 * pairs, x + at + size, y.data() + at + 2 * pairs);
      }
    }
  });
}

}  // namespace

void add_rotary_embedding(Registry& registry) {
  registry.add(Op("RotaryEmbedding")
                   .since(23)
                   .inputs(3, 4)
                   .attribute("interleaved", 0)
                   .attribute("rotary_embedding_dim", 0)
                   .optional("num_heads")
                   .infer(infer_rotary_embedding)
                   .reference([](KernelCall& k) {
                     with_float_type(k.input().dtype(), [&]<class T>(T) { rotate_heads<T>(k); });
                   }));
}

}  // namespace tensorgraft
