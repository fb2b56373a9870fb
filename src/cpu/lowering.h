#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/activation.h"
#include "cpu/weight_store.h"
#include "runtime/plan/step.h"

namespace tensorgraft {

/// What a Step is made from: a node, with the types that were inferred for its values.
class Lowering : public Call {
 public:
  Lowering(const Node& node, WeightStore& store, const Threads& threads)
      : Call(node), store_(&store), threads_(&threads) {}

  WeightStore& store() const { return *store_; }
  const Threads& threads() const { return *threads_; }

  /// The input's weight if it is a constant of this type with at least one element, and otherwise null.
  WeightPtr constant(size_t input, DType dtype = DType::kFloat32) const;

  /// For a member of this node, which is a Group.
  Lowering of_member(const Node& member) const { return {member, *store_, *threads_}; }

  /// Says that the step has its own copy of a constant input, so that the engine need not keep one.
  void take(size_t input) { taken_.push_back(input); }
  const std::vector<size_t>& taken() const { return taken_; }

  /// The `activation`, `alpha` and `beta` of one of our fused operators; none for any other operator.
  Activation fused_activation() const;

 private:
  WeightStore* store_;
  const Threads* threads_;
  std::vector<size_t> taken_;
};

/// Which operators have steps. A file `NAME.cpp` adds its own in `void add_NAME_steps(StepTable&)`.
class StepTable {
 public:
  /// May return null to leave the node to a later entry, or to its reference kernel.
  using Lower = std::unique_ptr<Step> (*)(Lowering&);

  void add(std::string_view type, std::string_view domain, Lower lower);
  void add(std::string_view type, Lower lower) { add(type, "", lower); }
  /// For a step that needs nothing from lowering.
  template <bool (*kBind)(Binder&)>
  void add(std::string_view type, std::string_view domain = "") {
    add(type, domain, [](Lowering&) { return plain_step(kBind); });
  }

  /// The node's step, or null.
  static std::unique_ptr<Step> lower(Lowering& lowering);

 private:
  struct Entry {
    std::string type;
    std::string domain;
    Lower lower;
  };

  std::vector<Entry> entries_;
};

}  // namespace tensorgraft
