#pragma once

#include "ops/call.h"
#include "ops/emitter.h"

namespace tensorgraft {

/// What an operator's `expand` works with: the node's attributes, its inputs, and an emitter. It may throw
/// Undetermined when it needs a type or size that is still unknown, and is then expanded at each run.
class Expansion : public Call, public Emitter {
 public:
  Expansion(const Call& call, Emitter emitter, Values inputs);

  /// Null if the input was left out.
  Value* input(size_t index = 0) const { return index < inputs_.size() ? inputs_[index] : nullptr; }
  /// Each throws Undetermined if that is unknown.
  DType dtype(size_t input) const;
  const Dims& shape(size_t input) const;
  int rank(size_t input) const { return static_cast<int>(shape(input).size()); }

  /// An output that the node does not have is dropped. If the inputs were widened, a float32 one is rounded.
  void set_output(size_t index, Value* value);
  /// The same for an output that is never rounded to the inputs' type.
  void set_wide_output(size_t index, Value* value);
  const Values& outputs() const { return outputs_; }

  /// Runs the operator's `expand`, and throws if it leaves out an output that the node has.
  void run();

 private:
  const Type& type(size_t input) const;
  void widen_inputs();

  Values inputs_;
  Values outputs_;
  /// The type that the first input had, if it was widened.
  DType narrow_ = DType::kUndefined;
};

/// Whether the node has the trait `kWidens` and a first input to which that applies.
bool widens_inputs(const Node& node);

/// Replaces a node by its expansion. Changes nothing and returns false if it has none, or cannot be
/// expanded before it runs.
bool expand_node(Node& node);

/// The `infer` and `reference` of an operator that has only an `expand`.
void infer_by_expansion(Inference& in);
void run_by_expansion(KernelCall& kernel);

}  // namespace tensorgraft
