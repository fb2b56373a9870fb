#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/threads/threads.h"
#include "ir/type.h"
#include "ops/call.h"

namespace tensorgraft {

class Routines;

/// What an engine lends to kernels. This base class is the reference engine: it runs bodies node by node.
class Evaluator {
 public:
  explicit Evaluator(Threads threads = Threads()) : threads_(threads) {}
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  virtual ~Evaluator() = default;

  const Threads& threads() const { return threads_; }
  virtual const Routines& routines() const;

  /// Runs a block on its inputs followed by its captures. The results may share memory with those.
  virtual std::vector<Datum> run_block(const Block& block, std::vector<Datum> arguments);

  /// Counts a draw of a random node, and returns how many it has made before in this run.
  uint64_t count_draw(const Node& node) { return draws_[&node]++; }

 private:
  Threads threads_;
  std::unordered_map<const Node*, uint64_t> draws_;
};

/// What an operator's `reference` works with. Its `infer` has already accepted these very inputs. A kernel
/// never writes to an input, but may hand one on as an output.
class KernelCall : public Call {
 public:
  /// `operands` follows `node.operands()`. An element of `outputs` that holds a tensor is memory set aside
  /// for that output, which `allocate` hands out.
  KernelCall(const Call& call, std::span<const Datum> operands, std::span<const Type> output_types,
             std::span<Datum> outputs, Evaluator& evaluator);

  const Datum& datum(size_t index) const;
  const Tensor& input(size_t index = 0) const { return datum(index).tensor(); }
  /// An input's elements as `T`s, converted if need be. They last as long as the kernel runs.
  template <class T>
  std::span<const T> input_as(size_t index = 0) {
    return converted_input(index, dtype_of<T>()).template data<T>();
  }

  /// What inference found.
  const Type& output_type(size_t index = 0) const { return output_types_[index]; }
  Shape output_shape(size_t index = 0) const;
  /// The output, of the inferred type and shape, with its elements yet to be written.
  Tensor allocate(size_t index = 0);
  /// For an output whose shape depends on the data.
  Tensor allocate(size_t index, DType dtype, Shape shape);
  /// Room to write the output as `T`s. They are converted to the inferred type when the kernel returns.
  template <class T>
  std::span<T> output_as(size_t index = 0) {
    return staged_output(index, dtype_of<T>()).template data<T>();
  }
  /// An output that the node does not have is dropped.
  void set_output(size_t index, Datum datum);

  Evaluator& evaluator() const { return *evaluator_; }
  const Threads& threads() const { return evaluator_->threads(); }
  const Routines& routines() const { return evaluator_->routines(); }
  /// The values of the captures of one of the node's bodies.
  std::span<const Datum> captured_by(const Block& block) const;
  /// Runs one of the node's bodies, with its captures.
  std::vector<Datum> run_body(std::string_view name, std::vector<Datum> inputs);

  /// Runs the operator's `reference`, or else its expansion.
  void run();

 private:
  Tensor converted_input(size_t index, DType dtype);
  Tensor staged_output(size_t index, DType dtype);

  std::span<const Datum> operands_;
  std::span<const Type> output_types_;
  std::span<Datum> outputs_;
  Evaluator* evaluator_;
  std::vector<Tensor> converted_;
  std::vector<std::pair<size_t, Tensor>> staged_;
};

/// Calls `body(T{})` with the type in which floats of `dtype` are computed: double or float.
template <class Body>
void with_float_type(DType dtype, Body body) {
  if (!is_float(dtype)) fail("expected a floating-point type but got {}", name_of(dtype));
  dtype == DType::kFloat64 ? body(double{}) : body(float{});
}

/// As `with_float_type`, but integers and bools are computed as int64_t, or uint64_t if that is their type.
/// Converting the result back wraps it as the narrow type's own arithmetic would.
template <class Body>
void with_number_type(DType dtype, Body body) {
  if (is_float(dtype)) return with_float_type(dtype, body);
  if (!is_integer(dtype) && dtype != DType::kBool) fail("expected numbers but got {}", name_of(dtype));
  dtype == DType::kUInt64 ? body(uint64_t{}) : body(int64_t{});
}

/// Infers and runs one node on `node.operands()`. Errors name the node.
std::vector<Datum> evaluate(const Node& node, std::span<const Datum> operands, Evaluator& evaluator);

}  // namespace tensorgraft
