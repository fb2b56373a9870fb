#pragma once

// What a reference kernel derives from its node's attributes, such as the index of a vocabulary. A node on
// strings can have no step to do that at lowering, so the tuned engine keeps it from the first run on.

#include <memory>
#include <unordered_map>

#include "core/function_ref.h"
#include "ir/block.h"
#include "ops/kernel.h"

namespace tensorgraft {

/// Any number of threads may use it at once.
class Preparations {
 public:
  using Made = std::shared_ptr<const void>;

  /// Makes room for the nodes of a graph that will change no more.
  void admit(const Block& main);
  /// Calls `make` unless it has what that gave for this node and `variant`.
  Made get(const Node& node, int variant, FunctionRef<Made()> make);

 private:
  struct Entry {
    int variant = 0;
    Made made;
  };

  std::unordered_map<const Node*, Entry> entries_;
};

/// The Evaluator of an engine that keeps them.
class PreparingEvaluator : public Evaluator {
 public:
  PreparingEvaluator(Threads threads, Preparations& preparations)
      : Evaluator(threads), preparations_(&preparations) {}

  Preparations& preparations() const { return *preparations_; }

 private:
  Preparations* preparations_;
};

/// What `make` gives, which may depend only on the node and on `variant`, and may point into the node. It
/// must hold no memory that is charged to the run. A kernel may prepare one type of thing.
template <class Make>
auto prepared(const KernelCall& k, Make make, int variant = 0) {
  using T = const decltype(make());
  const auto share = [&]() -> Preparations::Made { return std::make_shared<T>(make()); };
  const auto* keeper = dynamic_cast<const PreparingEvaluator*>(&k.evaluator());
  return std::static_pointer_cast<T>(keeper != nullptr ? keeper->preparations().get(k.node(), variant, share)
                                                       : share());
}

}  // namespace tensorgraft
