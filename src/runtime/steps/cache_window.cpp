#include "runtime/cache_window.h"

#include <mutex>

#include "core/strided_copy.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/named_op.h"
#include "runtime/lowering.h"

namespace tensorgraft {
namespace {

constexpr const char* kType = "CacheWindow";
constexpr const char* kDomain = "tensorgraft.generate";
constexpr int kLengthAxis = 2;

/// An address, which differs from process to process.
int64_t permit() {
  static const char anchor = 0;
  return static_cast<int64_t>(reinterpret_cast<intptr_t>(&anchor));
}

void infer_window(Inference& in) {
  if (in.get_int("permit") != permit()) fail(ErrorKind::kUnsupported, "only a Generator can use {}", kType);
  Dims shape = in.shape_of_rank(0, 4);
  const Dim capacity = shape[kLengthAxis];
  Dim length = in.shape_of_rank(1, 2)[0];
  if (in.has_input(2)) {
    shape[kLengthAxis] = in.type(2).shape ? in.shape_of_rank(2, 4)[kLengthAxis] : Dim::unknown();
    expect_shape(in, 2, "what is added to the cache", shape);
    expect_dtype_of_first(in, {2});
    length = length + shape[kLengthAxis];
  }
  if (const Dim room = capacity - length; room.is_constant() && room.value() < 0) {
    fail("the cache has room for {} tokens but needs {}", capacity.text(), length.text());
  }
  shape[kLengthAxis] = length;
  in.set_output(0, in.dtype(0), shape);
  in.output(1) = in.type(1);
}

void run_window(Kernel& k) {
  Tensor storage = k.input(0);
  const Ints strides = dense_strides(storage.shape());
  if (k.has_input(2)) {
    const Tensor& added = k.input(2);
    const int64_t offset = k.input(1).shape()[0] * strides[kLengthAxis];
    StridedCopy(added.dtype(), added.shape(), dense_strides(added.shape()), strides)(
        added.bytes(), storage.bytes() + offset * size_of(added.dtype()));
  }
  Tensor window = k.allocate(0);
  if (window.size() > 0) {
    StridedCopy(window.dtype(), window.shape(), strides, dense_strides(window.shape()))(storage.bytes(),
                                                                                        window.bytes());
  }
  k.allocate(1);
}

bool bind_window(Binder& b) {
  const Array storage = b.dense_input(0);
  if (b.call().has_input(2)) {
    Array room = storage;
    room.shape = b.input(2).shape;
    room.place.offset +=
        b.input(1).shape[0] * storage.strides[kLengthAxis] * static_cast<int64_t>(size_of(room.dtype));
    b.copy(b.input(2), room);
  }
  b.set_view(0, storage.place, storage.strides);
  b.dense_output(1);
  return true;
}

void add_record() {
  NamedOp op(kType, kDomain);
  op.add_input("storage", NamedOp::Use::kRead);
  op.add_input("filled", NamedOp::Use::kRead);
  op.add_input("added", NamedOp::Use::kOptional);
  op.add_required_attribute("permit");
  op.declared_results = 2;
  op.infer_results = infer_window;
  op.compute = run_window;
  add_named_ops({op});
}

}  // namespace

Node& add_cache_window(Block& block, Value* storage, Value* filled, Value* added, Node* before) {
  static std::once_flag once;
  std::call_once(once, add_record);
  Node& node = *block.add_node({kDomain, kType, 1}, {storage, filled, added}, 2, before);
  node.set_attribute({"permit", permit()});
  return node;
}

void add_cache_window_steps(StepTable& table) { table.add<bind_window>(kType, kDomain); }

}  // namespace tensorgraft
