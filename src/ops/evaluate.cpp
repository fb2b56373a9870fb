// The reference engine: nodes run one at a time, as written.

#include <unordered_map>

#include "core/threads/watch.h"
#include "ir/block.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/routines.h"

namespace tensorgraft {

std::vector<Datum> evaluate(const Node& node, std::span<const Datum> operands, Evaluator& evaluator) {
  try {
    const Call call(node);
    check_signature(call);
    std::vector<Type> types(operands.size());
    std::vector<const Type*> pointers(operands.size());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (i < call.input_count() && !call.has_input(i)) continue;
      types[i] = Type::of(operands[i]);
      pointers[i] = &types[i];
    }
    const auto lookup = [&](size_t input) {
      return operands[input].is_tensor() ? operands[input].tensor() : Tensor();
    };
    Inference in(call, pointers, lookup);
    if (call.op().infer_function != nullptr && call.op().bodies.empty()) run_inference(in);
    std::vector<Datum> outputs(call.output_count());
    KernelCall(call, operands, in.outputs(), outputs, evaluator).run();
    return outputs;
  } catch (...) {
    rethrow_at(node);
  }
}

const Routines& Evaluator::routines() const {
  // Never destroyed, as another thread may be running a model when the process exits.
  static const Routines* const plain = new Routines;
  return *plain;
}

std::vector<Datum> Evaluator::run_block(const Block& block, std::vector<Datum> arguments) {
  struct Live {
    Datum datum;
    size_t reads_left;
  };
  std::unordered_map<const Value*, Live> live;
  const auto write = [&](const Value* value, Datum datum) {
    if (value != nullptr && !value->uses().empty()) live[value] = {std::move(datum), value->uses().size()};
  };
  const auto read = [&](const Values& values) {
    std::vector<Datum> data(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] == nullptr) continue;
      if (values[i]->kind() == Value::Kind::kConstant) {
        data[i] = values[i]->weight()->tensor();
        continue;
      }
      Live& entry = live.at(values[i]);
      data[i] = entry.datum;
      if (--entry.reads_left == 0) live.erase(values[i]);
    }
    return data;
  };

  size_t next = 0;
  for (const Value* input : block.inputs()) write(input, std::move(arguments.at(next++)));
  for (const Value* capture : block.captures()) write(capture, std::move(arguments.at(next++)));
  for (const Node* node : block.nodes()) {
    Watch::check();
    std::vector<Datum> results = evaluate(*node, read(node->operands()), *this);
    for (size_t i = 0; i < results.size(); ++i) write(node->output(i), std::move(results[i]));
  }
  return read(block.outputs());
}

}  // namespace tensorgraft
