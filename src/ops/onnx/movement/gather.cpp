// Operators that pick elements by index or by a condition, and OneHot and NonZero, which make and read
// indices.

#include <algorithm>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/onnx/movement/index_positions.h"
#include "ops/registry.h"
#include "ops/size_operands.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

void infer_gather(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_integers(in, 1, "indices");
  Dims shape = in.shape(0);
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  shape.insert(shape.erase(shape.begin() + axis), in.shape(1).begin(), in.shape(1).end());
  in.output().shape = std::move(shape);
}

void run_gather(KernelCall& k) {
  const Tensor& data = k.input();
  const int axis = normalize_axis(k.get_int("axis"), data.rank());
  const AxisExtents extents = extents_around(data.shape(), axis);
  const Ints positions = axis_positions(data.shape(), axis, k.input_as<int64_t>(1));
  take_blocks(data, extents.outer, positions, extents.inner, k.allocate(), k.threads());
}

void infer_gather_elements(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  in.output().shape = in.type(1).shape;
  check_element_indices(in);
}

void run_gather_elements(KernelCall& k) {
  const Tensor& data = k.input();
  const int axis = normalize_axis(k.get_int("axis"), data.rank());
  Tensor output = k.allocate();
  with_movable_type(data.dtype(), [&]<class T>(const T&) {
    for_element_positions(data.shape(), axis, k.input(1), k.threads(), [&](int64_t first, IntSpan positions) {
      const T* in = reinterpret_cast<const T*>(data.bytes());
      T* out = reinterpret_cast<T*>(output.bytes()) + first;
      for (const int64_t position : positions) *out++ = in[position];
    });
  });
}

void infer_gather_nd(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  in.output().shape = tuple_addressed_shape(in, in.get_int("batch_dims"));
}

void run_gather_nd(KernelCall& k) {
  const AddressedBlocks blocks =
      tuple_positions(k.input().shape(), k.input(1), static_cast<int>(k.get_int("batch_dims")));
  take_blocks(k.input(), 1, blocks.positions, blocks.block, k.allocate(), k.threads());
}

/// The positions of the true elements.
Ints true_positions(std::span<const bool> flags) {
  // One spare slot lets the loop write at every step and so have no branch.
  Ints positions = paced_vector<int64_t>(std::count(flags.begin(), flags.end(), true) + 1);
  int64_t* next = positions.data();
  paced_loop(std::ssize(flags), [&](int64_t i) {
    *next = i;
    next += flags[i] ? 1 : 0;
  });
  positions.pop_back();
  return positions;
}

void infer_compress(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  expect_dtype_of(in, 1, DType::kBool);
  Dims shape = in.has("axis") ? in.shape(0) : Dims(1);
  shape[in.has("axis") ? normalize_axis(in.get_int("axis"), in.rank(0)) : 0] = Dim::unknown();
  in.output().shape = std::move(shape);
  in.shape_of_rank(1, 1);
}

void run_compress(KernelCall& k) {
  const Tensor& data = k.input();
  Shape shape = k.has("axis") ? data.shape() : Shape{data.size()};
  const int axis = k.has("axis") ? normalize_axis(k.get_int("axis"), data.rank()) : 0;
  const AxisExtents extents = extents_around(shape, axis);
  const Ints positions = axis_positions(shape, axis, true_positions(k.input_as<bool>(1)));
  shape[axis] = std::ssize(positions);
  take_blocks(data, extents.outer, positions, extents.inner, k.allocate(0, data.dtype(), shape), k.threads());
}

void infer_non_zero(Inference& in) {
  in.set_output(0, DType::kInt64, {in.type(0).shape ? Dim(in.rank(0)) : Dim::unknown(), Dim::unknown()});
}

Tensor non_zero_flags(const Tensor& input) {
  if (input.dtype() != DType::kString) return convert(input, DType::kBool);
  Tensor flags(DType::kBool, input.shape());
  bool* flag = flags.data<bool>().data();
  for (const std::string& text : input.data<std::string>()) *flag++ = !text.empty();
  return flags;
}

void run_non_zero(KernelCall& k) {
  const Tensor flags = non_zero_flags(k.input());
  Ints positions = true_positions(flags.data<bool>());
  const int64_t count = std::ssize(positions);
  int64_t* out = k.allocate(0, DType::kInt64, {flags.rank(), count}).data<int64_t>().data();
  for (int axis = flags.rank() - 1; axis > 0; --axis) {
    const int64_t size = flags.shape()[axis];
    paced_loop(count, [&](int64_t i) {
      const int64_t position = positions[i];
      positions[i] = position / size;
      out[axis * count + i] = position % size;
    });
  }
  if (flags.rank() > 0) paced_loop(count, [&](int64_t i) { out[i] = positions[i]; });
}

Dim one_hot_depth(const Inference& in) {
  expect_one_element(in, 1);
  if (!in.type(1).is_static()) return Dim::unknown();
  if (is_integer(in.dtype(1))) return in.dims(1).at(0);
  const std::optional<Tensor> depth = in.constant(1);
  return depth ? Dim(to_vector<int64_t>(*depth).at(0)) : Dim::unknown();
}

void infer_one_hot(Inference& in) {
  in.output().dtype = in.type(2).dtype;
  Dims shape = in.shape(0);
  shape.insert(shape.begin() + normalize_axis(in.get_int("axis"), in.rank(0) + 1),
               requested_size(one_hot_depth(in), "the depth"));
  in.output().shape = std::move(shape);
  if (differ(product(in.shape(2)), 2))
    fail("the values must be an off value and an on value but are {}", in.describe(2));
}

void run_one_hot(KernelCall& k) {
  Tensor output = k.allocate();
  if (output.size() == 0) return;
  const AxisExtents extents =
      extents_around(output.shape(), normalize_axis(k.get_int("axis"), output.rank()));
  const IntSpan indices = k.input_as<int64_t>();
  const int64_t lowest = k.version() < 11 ? 0 : -extents.size;
  fill_elements(output.dtype(), k.input(2).bytes(), output.bytes(), output.size());
  with_movable_type(output.dtype(), [&]<class T>(const T&) {
    const T& on = reinterpret_cast<const T*>(k.input(2).bytes())[1];
    T* out = reinterpret_cast<T*>(output.bytes());
    for (int64_t line = 0; line < extents.lines(); ++line) {
      pace(8);
      const int64_t index = indices[line];
      if (index < lowest || index >= extents.size) continue;
      out[extents.line_start(line) + (index < 0 ? index + extents.size : index) * extents.inner] = on;
    }
  });
}

Op gathering_op(std::string_view type, void (*infer)(Inference&), void (*reference)(KernelCall&)) {
  return Op(type).inputs(2).traits(kMovement).infer(infer).track(track_movement).reference(reference);
}

}  // namespace

void add_gather(Registry& registry) {
  registry.add(gathering_op("Gather", infer_gather, run_gather).attribute("axis", 0));
  registry.add(gathering_op("GatherElements", infer_gather_elements, run_gather_elements)
                   .since(11)
                   .attribute("axis", 0));
  registry.add(gathering_op("GatherND", infer_gather_nd, run_gather_nd).since(11).attribute("batch_dims", 0));
  registry.add(gathering_op("Compress", infer_compress, run_compress).since(9).optional("axis"));
  registry.add(Op("NonZero").since(9).infer(infer_non_zero).reference(run_non_zero));
  registry.add(
      Op("OneHot").since(9).inputs(3).attribute("axis", -1).infer(infer_one_hot).reference(run_one_hot));
}

}  // namespace tensorgraft
