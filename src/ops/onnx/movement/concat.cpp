// Joining and parting along an axis: Concat and Split.

#include <algorithm>

#include "core/arrays/strided_copy.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"
#include "ops/registry.h"
#include "ops/size_operands.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

/// Copies `rows` runs of `length` elements, which lie `from_stride` and `to_stride` apart.
void copy_rows(DType dtype, int64_t rows, int64_t length, const std::byte* from, int64_t from_stride,
               std::byte* to, int64_t to_stride, const Threads& threads) {
  // Planning a strided copy costs as much as copying this many elements.
  constexpr int64_t kSmall = 4096;
  if (length == 0) return;
  if (rows == 1 && length <= kSmall) return copy_elements(dtype, from, to, length);
  StridedCopy(dtype, std::array{rows, length}, std::array<int64_t, 2>{from_stride, 1},
              std::array<int64_t, 2>{to_stride, 1})(from, to, threads);
}

[[noreturn]] void refuse_join(const Inference& in, size_t a, size_t b, int axis) {
  fail("cannot join {} and {} along axis {}: their other axes differ", in.describe(std::min(a, b)),
       in.describe(std::max(a, b)), axis);
}

/// As in ONNX Runtime, an input with no entries along the axis may have any other sizes. But they must not be
/// those that compiling gave the result, as other nodes may rely on them.
void check_left_out(const Inference& in, size_t empty, size_t kept, int axis) {
  const Node& node = in.node();
  const auto compiled = [&](const Value* value, size_t other) {
    const bool has_size = value != nullptr && value->type.rank() == in.rank(kept);
    return has_size ? (*value->type.shape)[other] : Dim::unknown();
  };
  bool fits = in.rank(empty) == in.rank(kept);
  for (size_t other = 0; fits && other < in.shape(kept).size(); ++other) {
    if (other == axis || !differ(in.shape(empty)[other], in.shape(kept)[other])) continue;
    fits = compiled(node.output(), other) != compiled(node.input(empty), other);
  }
  if (!fits) refuse_join(in, kept, empty, axis);
}

void infer_concat(Inference& in) {
  in.output().dtype = shared_dtype(in);
  size_t first = 0;
  while (first + 1 < in.input_count() && !in.type(first).shape) ++first;
  const int rank = in.rank(first);
  const int axis = normalize_axis(in.get_int("axis"), rank);
  const auto has_rank = [&](size_t i) { return in.type(i).rank() == rank; };
  const auto is_empty = [&](size_t i) { return has_rank(i) && in.shape(i)[axis] == 0; };
  for (size_t i = first; i < in.input_count() && is_empty(first); ++i) {
    if (has_rank(i) && !is_empty(i)) first = i;
  }
  Dims shape = in.shape(first);
  for (size_t i = 0; i < in.input_count(); ++i) {
    if (i == first) continue;
    if (!in.type(i).shape) {
      shape[axis] = shape[axis] + Dim::unknown();
      continue;
    }
    if (is_empty(i)) {
      check_left_out(in, i, first, axis);
      continue;
    }
    const Dims& part = in.shape(i);
    bool fits = part.size() == shape.size();
    for (size_t other = 0; fits && other < shape.size(); ++other) {
      if (other == axis) continue;
      fits = !differ(shape[other], part[other]);
      // It is the first input that tends to be empty, as a cache or a list is at the start.
      if (part[other].is_constant() || (!shape[axis].is_constant() && shape[other].text() == "?"))
        shape[other] = part[other];
    }
    if (!fits) refuse_join(in, first, i, axis);
    shape[axis] = shape[axis] + part[axis];
  }
  in.output().shape = std::move(shape);
}

void run_concat(KernelCall& k) {
  Tensor output = k.allocate();
  if (output.size() == 0) return;
  const AxisExtents whole = extents_around(output.shape(), normalize_axis(k.get_int("axis"), output.rank()));
  std::byte* to = output.bytes();
  for (size_t i = 0; i < k.input_count(); ++i) {
    const int64_t length = k.input(i).size() / whole.outer;
    copy_rows(output.dtype(), whole.outer, length, k.input(i).bytes(), length, to, whole.size * whole.inner,
              k.threads());
    to += length * size_of(output.dtype());
  }
}

Dims even_parts(const Inference& in, const Dim& size) {
  const auto count = static_cast<int64_t>(in.output_count());
  if (in.has("num_outputs") && in.get_int("num_outputs") != count) {
    fail(ErrorKind::kInvalidModel, "attribute 'num_outputs' is {} but the node has {} outputs",
         in.get_int("num_outputs"), count);
  }
  if (in.version() < 18) {
    if (size.is_constant() && size.value() % count != 0)
      fail("cannot split a size of {} into {} equal parts", size.value(), count);
    return Dims(count, floor_div(size, count));
  }
  const Dim part = ceil_div(size, count);
  Dims parts(count, part);
  parts.back() = size - part * (count - 1);
  if (parts.back().is_constant() && parts.back().value() < 0) {
    fail("cannot split a size of {} into {} parts of which only the last is smaller", size.text(), count);
  }
  return parts;
}

Dims split_parts(const Inference& in, const Dim& size) {
  if (in.has_input(1) && !in.type(1).is_static()) return unknown_dims(in.output_count());
  const std::optional<Dims> given = list_operand(in, "split", 1, 13);
  if (!given || given->empty()) return even_parts(in, size);
  Dim total = 0;
  for (const Dim& part : *given) total = total + requested_size(part, "the size of a part");
  if (given->size() != in.output_count() || differ(total, size) ||
      (all_constant(*given) && !total.is_constant())) {
    fail("cannot split a size of {} into {} outputs of sizes {}", size.text(), in.output_count(),
         to_string(*given));
  }
  return *given;
}

void infer_split(Inference& in) {
  for (Type& output : in.outputs()) output.dtype = in.type(0).dtype;
  Dims shape = in.shape(0);
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  const Dims parts = split_parts(in, in.shape(0)[axis]);
  for (size_t i = 0; i < parts.size(); ++i) {
    shape[axis] = parts[i];
    in.output(i).shape = shape;
  }
}

void run_split(KernelCall& k) {
  const Tensor& input = k.input();
  const int axis = normalize_axis(k.get_int("axis"), input.rank());
  const AxisExtents whole = extents_around(input.shape(), axis);
  const std::byte* from = input.bytes();
  for (size_t i = 0; i < k.output_count(); ++i) {
    Tensor part = k.allocate(i);
    if (part.size() == 0) continue;
    const int64_t length = part.shape()[axis] * whole.inner;
    copy_rows(input.dtype(), whole.outer, length, from, whole.size * whole.inner, part.bytes(), length,
              k.threads());
    from += length * size_of(input.dtype());
  }
}

Op split_op() {
  return Op("Split")
      .outputs(1, Op::kAny)
      .attribute("axis", 0)
      .traits(kMovement)
      .infer(infer_split)
      .track(track_movement)
      .reference(run_split);
}

}  // namespace

void add_concat(Registry& registry) {
  registry.add(Op("Concat")
                   .since(4)
                   .inputs(1, Op::kAny)
                   .required("axis")
                   .traits(kMovement)
                   .infer(infer_concat)
                   .track([](Inference& in) { track_moved_inputs(in, [](size_t) { return true; }); })
                   .reference(run_concat));
  registry.add(split_op().since(2).optional("split"));
  registry.add(split_op().since(13).inputs(1, 2).optional("num_outputs"));
}

}  // namespace tensorgraft
