#pragma once

// What Loop, Scan and SequenceMap share: the types of carried values, and the stacking of scan outputs.

#include <span>
#include <vector>

#include "ops/inference.h"
#include "ops/kernel.h"

namespace tensorgraft {

/// Throws unless the body has this many inputs and outputs.
void check_body(const Call& call, std::string_view name, size_t inputs, size_t outputs);

/// The type of one of many tensors that `type` describes: the elements of a sequence, or a value at each trip
/// of a loop. Only constant sizes are kept, as a symbol may stand for another size in each of them.
Type any_one_of(const Type& type);

/// Where the carried values lie among a body's inputs and outputs.
struct Carried {
  size_t first_input = 0;
  size_t first_output = 0;
  size_t count = 0;
};

/// Infers the "body" and returns the types of its outputs. The carried ones among `inputs` come with their
/// initial types, and leave with types that hold before and after every trip.
std::vector<Type> infer_trips(Inference& in, std::vector<Type>& inputs, Carried carried);

/// Throws unless a trip has left a carried value with the kind and element type that `before` has.
void check_carried(size_t index, const Datum& before, const Datum& after);

/// Gathers one scan output along a new first axis.
class Stack {
 public:
  /// Room is made for `expected` tensors at first, and doubled when it runs out.
  explicit Stack(int64_t expected = 1) : capacity_(std::max<int64_t>(expected, 1)) {}

  /// Throws unless the tensor has the type and shape of the first.
  void push(const Tensor& tensor);
  /// All that was pushed, which must be something.
  Tensor tensor() const;

 private:
  int64_t capacity_;
  int64_t count_ = 0;
  Shape element_shape_;
  Tensor buffer_;
};

/// For a "body" that never runs: what each output from `first_output` on would have stacked to, had it been
/// given inputs of these types. The first size is 0, and so is any other that nothing tells.
std::vector<Tensor> empty_stacks(const KernelCall& k, std::span<const Type> inputs, size_t first_output);

}  // namespace tensorgraft
