#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "gpu/binding.h"
#include "gpu/weights.h"

namespace tensorgraft::gpu {

/// As `Step::bind`.
using Bind = std::function<bool(Binding&)>;

/// An input that a step wants in one order: sent so at lowering if it is a constant, and otherwise copied so
/// when need be.
struct Operand {
  Array get(Binding& b) const {
    return held.device != nullptr ? b->hold(held) : b->input_in_order(input, order);
  }
  /// For a step that can read a variable in any order.
  Array as_it_lies(Binding& b) const { return held.device != nullptr ? b->hold(held) : b->input(input); }
  bool is_wide() const { return held.datum.dtype() == DType::kFloat32; }

  size_t input;
  Ints order;
  SlotValue held;
};

/// What a step is made from.
class Lowering : public Call {
 public:
  Lowering(const Node& node, Weights& weights, ProductPrecision precision, const Threads& threads)
      : Call(node), weights_(&weights), precision_(precision), threads_(&threads) {}

  /// -1 if it is unknown.
  int rank(size_t input) const { return node().input(input)->type.rank(); }
  /// A product's weight. If it is a constant, the step can no longer decline.
  Operand weight(size_t input, Ints order);
  /// Says that the input goes into a product, and so may come rounded. The step can no longer decline.
  void multiplies(size_t input) { multiplied_.push_back(input); }
  SlotValue upload(const Tensor& tensor) const;

  const std::vector<size_t>& taken() const { return taken_; }
  const std::vector<size_t>& multiplied() const { return multiplied_; }

 private:
  Weights* weights_;
  ProductPrecision precision_;
  const Threads* threads_;
  std::vector<size_t> taken_;
  std::vector<size_t> multiplied_;
};

/// Which operators have steps. A file `steps/NAME.cpp` adds its own in `void add_NAME_steps(StepTable&)`.
class StepTable {
 public:
  /// What the first input may hold. The other inputs and the outputs hold that type or any that is
  /// computable.
  enum Elements { kFloats, kNumbers, kAnyOfEightBytes };
  /// May return null to leave the node to the CPU.
  using Lower = Bind (*)(Lowering&);

  void add(std::string_view type, Elements elements, Lower lower, std::string_view domain = "");
  /// For a step that needs nothing from lowering.
  template <bool (*kBind)(Binding&)>
  void add(std::string_view type, Elements elements, std::string_view domain = "") {
    add(
        type, elements, [](Lowering&) -> Bind { return kBind; }, domain);
  }

  /// Null if there is none for this operator on these types.
  static Lower find(const Node& node);

 private:
  struct Entry {
    std::string type;
    std::string domain;
    Elements elements;
    Lower lower;
  };

  std::vector<Entry> entries_;
};

}  // namespace tensorgraft::gpu
