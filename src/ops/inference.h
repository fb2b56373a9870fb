#pragma once

#include <optional>
#include <vector>

#include "core/function_ref.h"
#include "ir/type.h"
#include "ops/call.h"

namespace tensorgraft {

/// What an operator's `infer` works with. The same function serves while compiling, with symbolic sizes,
/// and before a kernel runs, with real ones; so its checks are the kernel's checks too.
///
/// A getter throws Undetermined when it lacks the answer, and what was set by then is kept: set element
/// types first. An output whose size depends on the data gets `Dim::unknown()`.
class Inference : public Call {
 public:
  /// Gives an input's elements, or an undefined tensor if they are not known. A tuned run has to pause
  /// for each input that is asked for, so ask only for those that decide a shape.
  using Lookup = FunctionRef<Tensor(size_t input)>;

  /// `operands` has a type for each of `node.operands()`, and null for an input that was left out.
  Inference(const Call& call, std::span<const Type* const> operands, Lookup lookup);

  const Type& type(size_t input) const;
  DType dtype(size_t input) const;
  const Dims& shape(size_t input) const;
  int rank(size_t input) const { return static_cast<int>(shape(input).size()); }
  /// Throws an Error unless the input has this rank.
  const Dims& shape_of_rank(size_t input, int rank) const;
  /// The type in words, for messages.
  std::string describe(size_t input) const { return type(input).text(); }
  std::span<const Type* const> operands() const { return operands_; }

  /// The elements of an input, if they are known as numbers.
  std::optional<Tensor> constant(size_t input) const;
  /// The elements of an integer input, if they are known as numbers or expressions.
  std::optional<Dims> contents(size_t input) const;
  /// As `contents`, but with unknown integers where only their count is known.
  Dims dims(size_t input) const;
  /// The elements of an integer input, as numbers.
  Ints ints(size_t input) const;

  Type& output(size_t index = 0);
  void set_output(size_t index, DType dtype, Dims shape);
  std::vector<Type>& outputs() { return outputs_; }

 private:
  std::span<const Type* const> operands_;
  Lookup lookup_;
  std::vector<Type> outputs_;
  Type unwanted_;
};

/// The `infer` of an operator whose output has the type and shape of its first input.
void same_as_input(Inference& in);

/// NumPy's broadcasting. Throws if the shapes do not fit.
Dims broadcast_shapes(const Dims& a, const Dims& b);

/// Runs the operator's `infer`, or infers through its expansion, and keeps what could be determined.
void run_inference(Inference& in);

}  // namespace tensorgraft
