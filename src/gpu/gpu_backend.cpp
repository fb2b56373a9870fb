#include "gpu/gpu_backend.h"

#include <algorithm>

#include "gpu/half_layers.h"
#include "gpu/steps/elementwise.h"
#include "ops/expansion.h"
#include "ops/fused/group.h"
#include "ops/infer_types.h"
#include "rewrite/chains.h"
#include "runtime/placement.h"
#include "runtime/state/append.h"

namespace tensorgraft::gpu {
namespace {

/// Whether the step only makes a few integers, such as lengths and counters, from others that the host has.
/// The host is done with those sooner than it could launch a kernel, and may need the result for a shape.
bool is_bookkeeping(Binder& b) {
  constexpr int64_t kMostElements = 4096;
  const Inference& call = b.call();
  for (size_t i = 0; i < call.input_count(); ++i) {
    if (call.has_input(i) && !(holds_counts(call.type(i)) && b.is_on_host(i))) return false;
  }
  return call.has_output(0) && holds_counts(call.node().output()->type) &&
         element_count(b.output_shape()) <= kMostElements && !reads_state(call.node());
}

class GpuStep final : public Step {
 public:
  GpuStep(Bind bind, const Lowering& lowering, const Device& device, ProductPrecision precision, DType narrow)
      : bind_(std::move(bind)),
        multiplied_(lowering.multiplied()),
        may_decline_(lowering.taken().empty()),
        device_(&device),
        precision_(precision),
        narrow_(narrow) {}

  bool bind(Binder& binder) const override {
    if (may_decline_ && is_bookkeeping(binder)) return false;
    Binding binding(binder, *device_, precision_);
    return bind_(binding);
  }

  bool narrows_input(size_t index) const override {
    return precision_.narrow == narrow_ && std::count(multiplied_.begin(), multiplied_.end(), index) > 0;
  }
  DType narrow_type() const override { return narrow_; }

 private:
  Bind bind_;
  std::vector<size_t> multiplied_;
  bool may_decline_;
  const Device* device_;
  ProductPrecision precision_;
  DType narrow_;
};

class GpuBackend final : public Backend {
 public:
  GpuBackend(const Device& device, std::string name, Rounding rounding)
      : device_(&device), name_(std::move(name)), rounding_(rounding), weights_(device) {}

  std::string name() const override { return name_; }
  const MemorySpace& memory() const override { return *device_; }
  size_t weight_bytes() const override { return weights_.bytes(); }
  bool wants_integer_fusions() const override { return false; }

  void survey(Block& main) override {
    infer_types(main);
    half_layers_ = HalfLayers(main);
  }

  bool takes(const Node& node) const override {
    return is_elementwise(node) || StepTable::find(node) != nullptr;
  }

  Rules rules(Placement& placement) const override {
    // The engine leaves these whole for the CPU's steps.
    const auto expand = [this](Match& m, Emitter&) -> Replacement {
      const Call call(m.root());
      if (call.op().domain != kMicrosoftDomain || call.op().expand_function == nullptr || takes(m.root()))
        return nullptr;
      Expansion expansion(call, Emitter(m.root()), m.root().inputs());
      expansion.run();
      return expansion.outputs();
    };
    const auto chain = [this, &placement](Match& m, Emitter&) -> Replacement {
      Grouping group = {name_, kChainPass};
      find_chain(group, m, chain_links(),
                 [&](const Node& node) { return placement.may_join(*this, node, m.root()); });
      return group.members.size() > 1 ? group.emit(m) : nullptr;
    };
    return {{"expand", pattern::any_op(), expand}, {kChainPass, pattern::any_op(), chain}};
  }

  Lowered lower(const Node& node, const Threads& threads) override {
    const DType asked = rounding_ == Rounding::kFloat16    ? DType::kFloat16
                        : rounding_ == Rounding::kBFloat16 ? DType::kBFloat16
                                                           : DType::kUndefined;
    const ProductPrecision precision = {half_layers_.made(node) ? half_layers_.dtype() : asked,
                                        rounding_ == Rounding::kTF32};
    // The one type in which values are stored narrow between steps. Where nothing rounds, none is.
    const DType narrow = half_layers_.dtype() != DType::kUndefined ? half_layers_.dtype()
                         : asked != DType::kUndefined              ? asked
                                                                   : DType::kBFloat16;
    Lowering lowering(node, weights_, precision, threads);
    Bind bind = is_group(node) || is_elementwise(node) ? lower_elementwise(lowering)
                                                       : StepTable::find(node)(lowering);
    if (!bind) return {};
    return {std::make_unique<GpuStep>(std::move(bind), lowering, *device_, precision, narrow),
            lowering.taken()};
  }

 private:
  const Device* device_;
  std::string name_;
  Rounding rounding_;
  Weights weights_;
  HalfLayers half_layers_;
};

}  // namespace

std::shared_ptr<Backend> make_backend(const Device& device, std::string name, Rounding rounding) {
  return std::make_shared<GpuBackend>(device, std::move(name), rounding);
}

}  // namespace tensorgraft::gpu
