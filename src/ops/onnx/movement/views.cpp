// Operators whose output is a strided view of their input: Transpose, Slice, Expand, Tile, DepthToSpace and
// SpaceToDepth.

#include "core/arrays/loop_nest.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/onnx/movement/permutation.h"
#include "ops/onnx/movement/slicing.h"
#include "ops/registry.h"
#include "ops/size_operands.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

void infer_transpose(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  if (!in.type(0).shape && in.has("perm")) in.output().shape = unknown_dims(in.get_ints("perm").size());
  Dims shape;
  for (const int64_t axis : transpose_permutation(in, in.rank(0))) shape.push_back(in.shape(0)[axis]);
  in.output().shape = std::move(shape);
}

void run_transpose(KernelCall& k) {
  copy_permuted(k.input(), k.input().shape(), transpose_permutation(k, k.input().rank()), k.allocate(),
                k.threads());
}

void infer_slice(Inference& in) {
  keep_type_and_rank(in);
  in.output().shape = sliced_shape(in);
}

void run_slice(KernelCall& k) {
  const std::vector<AxisSlice> slices = slice_axes(k);
  Ints strides = dense_strides(k.input().shape());
  int64_t offset = 0;
  for (size_t axis = 0; axis < slices.size(); ++axis) {
    offset += slices[axis].start * strides[axis];
    strides[axis] *= slices[axis].step;
  }
  const Tensor output = k.allocate();
  copy_view(k.input(), offset, output.shape(), strides, output, k.threads());
}

void infer_expand(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims target = in.dims(1);
  for (const Dim& size : target) requested_size(size, "a size");
  in.output().shape = broadcast_shapes(in.shape(0), target);
}

void run_expand(KernelCall& k) {
  const Tensor output = k.allocate();
  copy_view(k.input(), 0, output.shape(), broadcast_strides(k.input().shape(), output.shape()), output,
            k.threads());
}

void infer_tile(Inference& in) {
  keep_type_and_rank(in);
  Dims shape = in.shape(0);
  const Dims repeats = in.dims(1);
  if (repeats.size() != shape.size())
    fail("the repeats {} need one entry for each axis of {}", to_string(repeats), in.describe(0));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = shape[axis] * requested_size(repeats[axis], "a count of repeats");
  in.output().shape = std::move(shape);
}

void run_tile(KernelCall& k) {
  const Shape& shape = k.input().shape();
  const Ints dense = dense_strides(shape);
  const IntSpan repeats = k.input_as<int64_t>(1);
  Ints sizes;
  Ints strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    sizes.insert(sizes.end(), {repeats[axis], shape[axis]});
    strides.insert(strides.end(), {0, dense[axis]});
  }
  copy_view(k.input(), 0, sizes, strides, k.allocate(), k.threads());
}

/// Whether the position in a block varies more slowly along the depth than the channel does.
bool is_block_major(const Call& call) { return choice_attribute(call, "mode", {"DCR", "CRD"}) == 0; }

void infer_depth_to_space(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& shape = in.shape_of_rank(0, 4);
  const int64_t block = positive_attribute(in, "blocksize");
  in.output().shape = {shape[0], divide_evenly(shape[1], block * block, "the depth"), shape[2] * block,
                       shape[3] * block};
}

void run_depth_to_space(KernelCall& k) {
  const Shape& shape = k.input().shape();
  const int64_t block = positive_attribute(k, "blocksize");
  const int64_t depth = shape[1] / (block * block);
  if (is_block_major(k)) {
    copy_permuted(k.input(), Ints{shape[0], block, block, depth, shape[2], shape[3]}, Ints{0, 3, 4, 1, 5, 2},
                  k.allocate(), k.threads());
  } else {
    copy_permuted(k.input(), Ints{shape[0], depth, block, block, shape[2], shape[3]}, Ints{0, 1, 4, 2, 5, 3},
                  k.allocate(), k.threads());
  }
}

void infer_space_to_depth(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const Dims& shape = in.shape_of_rank(0, 4);
  const int64_t block = positive_attribute(in, "blocksize");
  in.output().shape = {shape[0], shape[1] * block * block, divide_evenly(shape[2], block, "the height"),
                       divide_evenly(shape[3], block, "the width")};
}

void run_space_to_depth(KernelCall& k) {
  const Shape& shape = k.input().shape();
  const int64_t block = positive_attribute(k, "blocksize");
  copy_permuted(k.input(), Ints{shape[0], shape[1], shape[2] / block, block, shape[3] / block, block},
                is_block_major(k) ? Ints{0, 3, 5, 1, 2, 4} : Ints{0, 1, 3, 5, 2, 4}, k.allocate(),
                k.threads());
}

Op view_op(std::string_view type, void (*infer)(Inference&), void (*reference)(KernelCall&)) {
  return Op(type).traits(kMovement).infer(infer).track(track_movement).reference(reference);
}

}  // namespace

void add_views(Registry& registry) {
  registry.add(view_op("Transpose", infer_transpose, run_transpose).optional("perm"));
  registry.add(view_op("Slice", infer_slice, run_slice).required("starts").required("ends").optional("axes"));
  registry.add(view_op("Slice", infer_slice, run_slice).since(10).inputs(3, 5));
  registry.add(view_op("Expand", infer_expand, run_expand).since(8).inputs(2));
  registry.add(view_op("Tile", infer_tile, run_tile).since(6).inputs(2));
  registry.add(view_op("DepthToSpace", infer_depth_to_space, run_depth_to_space)
                   .required("blocksize")
                   .attribute("mode", "DCR"));
  registry.add(view_op("SpaceToDepth", infer_space_to_depth, run_space_to_depth)
                   .required("blocksize")
                   .attribute("mode", "DCR"));
}

}  // namespace tensorgraft
