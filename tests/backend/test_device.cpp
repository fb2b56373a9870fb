// The smallest back end that is not the CPU's. Its addresses point at nothing, so the host crashes if it
// follows one, and its steps throw if they are given one of the host's.

#include "backend/test_device.h"

#include <algorithm>
#include <numeric>

#include "core/arrays/strided_copy.h"
#include "core/memory/memory.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "rewrite/grouping.h"
#include "runtime/placement.h"
#include "runtime/state/append.h"
#include "session/devices.h"

namespace tensorgraft {
namespace {

constexpr uintptr_t kForeign = uintptr_t{1} << 55;

std::byte* flipped(const std::byte* address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<std::byte*>(reinterpret_cast<uintptr_t>(address) ^ kForeign);
}

/// Where the device really keeps what is at one of its addresses.
std::byte* inside(const std::byte* address) {
  if ((reinterpret_cast<uintptr_t>(address) & kForeign) == 0)
    fail("the test device was given the host's memory");
  return flipped(address);
}

class TestMemory final : public MemorySpace {
 public:
  std::shared_ptr<std::byte> allocate(size_t bytes) const override {
    const std::shared_ptr<std::byte> real = tensorgraft::allocate(bytes);
    std::fill_n(real.get(), bytes, std::byte{0xFF});
    return {real, flipped(real.get())};
  }

  void upload(const std::byte* from, std::byte* to, size_t bytes) const override {
    std::copy_n(from, bytes, inside(to));
  }
  void download(std::span<const Transfer> transfers) const override {
    for (const auto& [from, to, bytes] : transfers) std::copy_n(inside(from), bytes, to);
  }

  Copy plan_copy(DType dtype, IntSpan shape, IntSpan from_strides, IntSpan to_strides) const override {
    return [copy = StridedCopy(dtype, shape, from_strides, to_strides)](
               const std::byte* from, std::byte* to, const Threads&) { copy(inside(from), inside(to)); };
  }
};

/// An empty array need have no address.
std::byte* contents_of(const Array& array, const Frame& frame) {
  return array.size() > 0 ? inside(frame.at<std::byte>(array.place)) : nullptr;
}

/// In place of kernels of its own, the device runs the reference ones on its memory.
bool bind_on_device(Binder& b) {
  const Call call = b.call();
  // A step may decline some sizes.
  if (call.has_input(0) && b.call().type(0).shape == Dims{7}) return false;
  std::vector<Array> inputs(call.input_count());
  std::vector<Array> outputs(call.output_count());
  for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = b.dense_input(i);
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = call.has_output(i) ? b.dense_output(i) : Array();
  b.emit([=](const Frame& frame) {
    std::vector<Datum> operands(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!call.has_input(i)) continue;
      operands[i] = Tensor::borrow(inputs[i].dtype, inputs[i].shape, contents_of(inputs[i], frame));
    }
    const std::vector<Datum> results = evaluate(call.node(), operands, frame.evaluator());
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!call.has_output(i)) continue;
      const Tensor& result = results[i].tensor();
      std::copy_n(result.bytes(), result.byte_size(), contents_of(outputs[i], frame));
    }
  });
  return true;
}

class TestBackend final : public Backend {
 public:
  std::string name() const override { return "test"; }
  const MemorySpace& memory() const override { return memory_; }

  /// Half of the operators, by the sum of their letters.
  bool takes(const Node& node) const override {
    return !reads_state(node) && std::accumulate(node.op.type.begin(), node.op.type.end(), 0) % 2 == 1;
  }

  Rules rules(Placement& placement) const override {
    const Pattern x = pattern::any();
    const Pattern first = pattern::op("Tanh", {x});
    return {
        {"two_tanhs", pattern::op("Tanh", {first}), [=, this, &placement](Match& m, Emitter&) -> Replacement {
           if (!placement.may_join(*this, m.node(first), m.root())) return nullptr;
           return Grouping{name(), "two_tanhs", {&m.node(first), &m.root()}, {m[x]}}.emit(m);
         }}};
  }

  Lowered lower(const Node& /*node*/, const Threads& /*threads*/) override {
    return {plain_step(bind_on_device)};
  }

 private:
  TestMemory memory_;
};

}  // namespace

void add_test_device() {
  add_device("test", [](const SessionOptions&) -> std::shared_ptr<Backend> {
    return std::make_shared<TestBackend>();
  });
}

}  // namespace tensorgraft
