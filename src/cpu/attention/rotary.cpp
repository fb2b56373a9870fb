// RotaryEmbedding in float32, on heads as they lie in a projection's result.

#include "cpu/lowering.h"
#include "cpu/matrix_batch.h"
#include "kernels/attention/rotation.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

enum Input { kX, kCos, kSin, kPositions };

/// The strides of an array of rank 4, or of rank 3 with its heads side by side.
struct HeadStrides {
  HeadStrides(const Array& array, int64_t head_size)
      : batch(array.strides[0]),
        head(array.rank() == 4 ? array.strides[1] : head_size),
        token(array.strides[array.rank() - 2]) {}

  int64_t batch;
  int64_t head;
  int64_t token;
};

bool bind_rotary(Binder& b) {
  const Inference& call = b.call();
  const bool has_positions = call.has_input(kPositions);
  for (const Input input : {kX, kCos, kSin}) {
    if (call.dtype(input) != DType::kFloat32) return false;
  }
  if (has_positions && call.dtype(kPositions) != DType::kInt64) return false;
  const Array x = with_contiguous_rows(b, kX);
  const Array cos = b.dense_input(kCos);
  const Place sin = b.dense_input(kSin).place;
  const Array positions = b.dense_input(kPositions);
  const Array y = output_with_contiguous_rows(b);
  const int64_t heads = x.rank() == 4 ? x.shape[1] : call.get_int("num_heads");
  const int64_t size = x.rank() == 4 ? x.shape[3] : x.shape[2] / heads;
  const HeadStrides from(x, size);
  const HeadStrides to(y, size);
  const Rotation rotation = {heads, size, cos.shape.back(), call.get_bool("interleaved"), from.head, to.head};
  // One sequence's angles may stand for the whole batch.
  const int64_t angles = has_positions ? positions.size() : cos.shape[0] * cos.shape[1];
  b.emit([=, x = x.place, y = y.place, table_rows = cos.shape[0], cos = cos.place,
          positions = positions.place, batch = x.shape[0], tokens = x.shape[x.rank() - 2]](const Frame& f) {
    f.threads().for_ranges(batch * tokens, heads * size / 2 + 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t row = has_positions ? f.at<int64_t>(positions)[i % angles] : i % angles;
        if (has_positions && (row < 0 || row >= table_rows))
          fail("position {} is out of range for caches of {} rows", row, table_rows);
        rotation.apply(f.at(x) + i / tokens * from.batch + i % tokens * from.token,
                       f.at(cos) + row * rotation.pairs, f.at(sin) + row * rotation.pairs,
                       f.at(y) + i / tokens * to.batch + i % tokens * to.token);
      }
    });
  });
  return true;
}

}  // namespace

void add_rotary_steps(StepTable& table) { table.add<bind_rotary>("RotaryEmbedding"); }

}  // namespace tensorgraft
