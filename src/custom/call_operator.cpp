#include "edit/attributes.h"
#include "ir/block.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/named_op.h"
#include "tensorgraft/custom.h"

namespace tensorgraft {
namespace {

bool overlap(const Tensor& a, const Tensor& b) {
  if (a.size() == 0 || b.size() == 0) return false;
  const auto first = reinterpret_cast<uintptr_t>(a.bytes());
  const auto second = reinterpret_cast<uintptr_t>(b.bytes());
  return first < second + b.byte_size() && second < first + a.byte_size();
}

/// A kernel checks its indices once, so writing one input must not change another.
void check_disjoint(const NamedOp& op, const std::vector<Tensor>& inputs) {
  for (const size_t written : op.updated) {
    for (size_t other = 0; other < inputs.size(); ++other) {
      if (other == written || !overlap(inputs[written], inputs[other])) continue;
      fail("{} is updated in place, so it cannot share memory with {}", op.input_names[written],
           op.input_names[other]);
    }
  }
}

std::vector<Tensor> run(const Call& call, const NamedOp& op, const std::vector<Tensor>& inputs,
                        Evaluator& evaluator) {
  check_signature(call);
  check_disjoint(op, inputs);
  std::vector<const Type*> types;
  for (const Value* input : call.node().inputs()) types.push_back(input != nullptr ? &input->type : nullptr);
  const auto lookup = [&](size_t input) { return inputs[input]; };
  Inference in(call, types, lookup);
  run_inference(in);

  const std::vector<Datum> operands(inputs.begin(), inputs.end());
  std::vector<Datum> outputs(call.output_count());
  for (const size_t input : op.updated) outputs[op.output_of(input)] = inputs[input];
  KernelCall(call, operands, in.outputs(), outputs, evaluator).run();
  std::vector<Tensor> results;
  for (size_t i = 0; i < op.result_count(); ++i) results.push_back(outputs[i].tensor());
  return results;
}

}  // namespace

std::vector<Tensor> call_operator(const OperatorName& name, const std::vector<Tensor>& inputs,
                                  const AttributeMap& attributes, int threads) {
  if (threads < 0) fail("threads must be 0 (all CPUs) or more but is {}", threads);
  const NamedOp& op = named_op(name.name, name.domain);
  Block block;
  Values values;
  for (const Tensor& input : inputs) {
    values.push_back(input.defined() ? block.add_input("", Type::of(input)) : nullptr);
  }
  Node& node = *block.add_node({name.domain, name.name, op.first_version}, values, op.least_outputs);
  node.name = name.name;
  node.attributes = to_attributes(node.op, attributes);
  // Counting the CPUs reads files, which takes longer than most calls do.
  static const int all_cpus = available_cpus();
  Evaluator evaluator{Threads(threads == 0 ? all_cpus : threads)};
  try {
    return run(Call(node, op), op, inputs, evaluator);
  } catch (...) {
    rethrow_at(node);
  }
}

}  // namespace tensorgraft
