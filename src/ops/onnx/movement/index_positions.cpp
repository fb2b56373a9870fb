#include "ops/onnx/movement/index_positions.h"

#include <algorithm>

#include "core/arrays/convert.h"
#include "core/arrays/loop_nest.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"

namespace tensorgraft {

void refuse_index(int64_t index, int axis, int64_t size) {
  fail("index {} is out of range for axis {} of size {}", index, axis, size);
}

Ints axis_positions(IntSpan shape, int axis, IntSpan indices) {
  Ints positions = paced_vector<int64_t>(std::ssize(indices));
  const int64_t size = shape[axis];
  paced_loop(std::ssize(indices),
             [&](int64_t i) { positions[i] = checked_position(indices[i], axis, size); });
  return positions;
}

void for_element_positions(IntSpan shape, int axis, const Tensor& indices, const Threads& threads,
                           FunctionRef<void(int64_t, IntSpan)> visit) {
  const Tensor wide = convert(indices, DType::kInt64);
  Ints strides = dense_strides(shape);
  const int64_t axis_stride = std::exchange(strides[axis], 0);
  const LoopNest nest(indices.shape(), {strides});
  threads.for_ranges(nest.size(), 3, [&](int64_t begin, int64_t end) {
    constexpr int64_t kPiece = 1024;
    int64_t positions[kPiece];
    for (int64_t first = begin; first < end; first += kPiece) {
      const int64_t* given = wide.data<int64_t>().data() + first;
      int64_t count = 0;
      nest.for_each_run(first, std::min(end, first + kPiece), [&](const int64_t* offsets, int64_t length) {
        const int64_t base = offsets[0];
        const int64_t step = nest.inner_stride(0);
        const int64_t size = shape[axis];
        const int64_t stride = axis_stride;
        const int64_t* in = given + count;
        int64_t* out = positions + count;
        for (int64_t i = 0; i < length; ++i)
          out[i] = base + i * step + checked_position(in[i], axis, size) * stride;
        count += length;
      });
      visit(first, IntSpan(positions, count));
    }
  });
}

void check_element_indices(const Inference& in) {
  expect_integers(in, 1, "indices");
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  const Dims& indices = in.shape_of_rank(1, in.rank(0));
  for (int other = 0; other < in.rank(0); ++other) {
    if (other != axis && (indices[other] - in.shape(0)[other] - 1).is_non_negative()) {
      fail("the indices {} are larger than the data {} along axis {}", in.describe(1), in.describe(0), other);
    }
  }
}

AddressedBlocks tuple_positions(IntSpan shape, const Tensor& indices, int batch_axes) {
  const IntSpan tuples = IntSpan(indices.shape()).first(indices.rank() - 1);
  const int end_axis = batch_axes + static_cast<int>(indices.shape().back());
  const int64_t batches = element_count(tuples.first(batch_axes));
  const int64_t per_batch = element_count(tuples.subspan(batch_axes));
  AddressedBlocks blocks = {paced_vector<int64_t>(batches * per_batch),
                            element_count(shape.subspan(end_axis))};
  const Tensor wide = convert(indices, DType::kInt64);
  const int64_t* index = wide.data<int64_t>().data();
  for (int64_t batch = 0; per_batch > 0 && batch < batches; ++batch) {
    for (int64_t i = 0; i < per_batch; ++i) {
      pace(4);
      int64_t position = batch;
      for (int axis = batch_axes; axis < end_axis; ++axis) {
        position = position * shape[axis] + checked_position(*index++, axis, shape[axis]);
      }
      blocks.positions[batch * per_batch + i] = position;
    }
  }
  return blocks;
}

Dims tuple_addressed_shape(const Inference& in, int64_t batch_axes) {
  expect_integers(in, 1, "indices");
  const Dims& data = in.shape(0);
  const Dims& indices = in.shape(1);
  bool fits = batch_axes >= 0 && batch_axes < in.rank(1) && indices.back().value() <= in.rank(0) - batch_axes;
  for (int axis = 0; fits && axis < batch_axes; ++axis) fits = !differ(data[axis], indices[axis]);
  if (!fits)
    fail("the indices {} cannot address the data {} with {} batch axes", in.describe(1), in.describe(0),
         batch_axes);
  Dims shape(indices.begin(), indices.end() - 1);
  shape.insert(shape.end(), data.begin() + batch_axes + indices.back().value(), data.end());
  return shape;
}

}  // namespace tensorgraft
