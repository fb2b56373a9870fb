// Operators that normalise lines: Softmax, LogSoftmax, LayerNormalization and RMSNormalization.

#include <algorithm>

#include "core/memory/memory.h"
#include "cpu/lowering.h"
#include "kernels/low_precision/dot_operands.h"
#include "kernels/vector/row_math.h"
#include "kernels/vector/softmax_lines.h"
#include "ops/inference.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft {
namespace {

/// The input's order, changed only as far as is needed to make axes `first` to `last` the innermost.
Ints with_innermost(const Array& input, int first, int last) {
  Ints order = input.order();
  std::erase_if(order, [&](int64_t axis) { return axis >= first && axis < last; });
  for (int axis = first; axis < last; ++axis) order.push_back(axis);
  return order;
}

/// Along an axis that is not the innermost, unless the axes within it are too short for a vector.
bool bind_softmax_of_columns(Binder& b, bool takes_log, int axis) {
  constexpr int64_t kWidth = kAlignment / sizeof(float);
  const Ints order = b.input(0).order();
  const auto position = static_cast<int>(std::find(order.begin(), order.end(), axis) - order.begin());
  const AxisExtents extents = extents_around(permuted(b.input(0).shape, order), position);
  if (extents.inner < kWidth) return false;
  const Array x = b.input_in_order(0, order);
  b.emit([=, in = x.place, out = b.output_in_order(0, order, &x).place](const Frame& frame) {
    const int64_t blocks = divide_up(extents.inner, kWidth);
    frame.threads().for_ranges(
        extents.outer * blocks, 4 * extents.size * kWidth, [&](int64_t begin, int64_t end) {
          for (int64_t count = 0; begin < end; begin += count) {
            count = std::min(end - begin, blocks - begin % blocks);
            const int64_t column = begin % blocks * kWidth;
            const int64_t at = begin / blocks * extents.size * extents.inner + column;
            softmax_down_columns(takes_log, frame.at(in) + at, frame.at(out) + at, extents.size,
                                 std::min(count * kWidth, extents.inner - column), extents.inner);
          }
        });
  });
  return true;
}

template <bool kTakesLog>
bool bind_softmax(Binder& b) {
  if (!b.all_float32()) return false;
  const Array& input = b.input(0);
  const int first = normalize_axis(b.call().get_int("axis"), input.rank());
  const int last = b.call().version() < 13 ? input.rank() : first + 1;
  if (last == first + 1 && bind_softmax_of_columns(b, kTakesLog, first)) return true;
  const int64_t columns = element_count(IntSpan(input.shape).subspan(first, last - first));
  const Ints order = with_innermost(input, first, last);
  const Array x = b.input_in_order(0, order);
  b.emit([in = x.place, out = b.output_in_order(0, order, &x).place, rows = x.size() / columns,
          columns](const Frame& frame) {
    frame.threads().for_ranges(rows, 4 * columns, [&](int64_t begin, int64_t end) {
      softmax_along_rows(kTakesLog, frame.at(in) + begin * columns, frame.at(out) + begin * columns,
                         end - begin, columns);
    });
  });
  return true;
}

void normalize_and_narrow(const RowNorm& norm, const float* in, uint16_t* out, int64_t rows,
                          int64_t columns) {
  auto* wide = reinterpret_cast<float*>(thread_scratch(columns * sizeof(float)));
  for (; rows > 0; --rows, in += columns, out += columns) {
    normalize_rows(norm, in, wide, 1, columns);
    narrow_rows(wide, 0, 1, columns, out, 0);
  }
}

bool bind_norm(Binder& b) {
  const Call& call = b.call();
  if (!b.all_float32() || !call.has_output(0) || call.has_output(1) || call.has_output(2)) return false;
  const Array& input = b.input(0);
  const int first = normalize_axis(call.get_int("axis"), input.rank());
  const IntSpan row = IntSpan(input.shape).subspan(first);
  const int64_t columns = element_count(row);
  for (size_t i = 1; i < call.input_count(); ++i) {
    const Array& weight = b.input(i);
    const bool fills_a_row =
        weight.size() == columns &&
        std::equal(row.rbegin(), row.rbegin() + std::min(weight.shape.size(), row.size()),
                   weight.shape.rbegin());
    if (call.has_input(i) && !fills_a_row) return false;
  }
  const Ints order = with_innermost(input, first, input.rank());
  const Array x = b.input_in_order(0, order);
  const Place scale = b.dense_input(1).place;
  const Place bias = b.dense_input(2).place;
  const Array y = b.narrow_output(0, order, &x);
  b.emit([in = x.place, out = y.place, is_narrow = y.dtype == DType::kBFloat16, scale, bias,
          rows = x.size() / columns, columns, epsilon = call.get_float("epsilon"),
          centered = call.op().type == "LayerNormalization"](const Frame& frame) {
    const RowNorm norm = {frame.at(scale), frame.at(bias), epsilon, centered};
    frame.threads().for_ranges(rows, 2 * columns, [&](int64_t begin, int64_t end) {
      const float* from = frame.at(in) + begin * columns;
      if (is_narrow)
        return normalize_and_narrow(norm, from, frame.at<uint16_t>(out) + begin * columns, end - begin,
                                    columns);
      normalize_rows(norm, from, frame.at(out) + begin * columns, end - begin, columns);
    });
  });
  return true;
}

}  // namespace

void add_rows_steps(StepTable& table) {
  table.add<bind_softmax<false>>("Softmax");
  table.add<bind_softmax<true>>("LogSoftmax");
  table.add<bind_norm>("LayerNormalization");
  table.add<bind_norm>("RMSNormalization");
}

}  // namespace tensorgraft
