#include "ops/infer_types.h"

#include "core/threads/watch.h"
#include "ops/inference.h"
#include "ops/inference_hook.h"

namespace tensorgraft {
namespace {

thread_local InferenceHook* current_hook = nullptr;

bool is_worth_tracking(const Type& type) {
  if (!type.is_static() || type.contents) return false;
  const Dim size = product(*type.shape);
  return size.is_constant() && size.value() >= 0 && is_tracked(type.dtype, size.value());
}

/// Until a graph is folded, the scales of a Resize are often the result of a Constant node.
WeightPtr known_weight(const Value& value) {
  if (value.outer() != nullptr) return known_weight(*value.outer());
  const Node* node = value.producer();
  if (node == nullptr || !node->is("Constant") || node->attributes.size() != 1) return value.constant();
  const auto* weight = node->attributes[0].get<WeightPtr>();
  return weight != nullptr ? *weight : nullptr;
}

}  // namespace

InferenceHook::InferenceHook() : outer_(std::exchange(current_hook, this)) {}
InferenceHook::~InferenceHook() { current_hook = outer_; }

void infer_node(Node& node) {
  if (current_hook != nullptr && current_hook->infer(node)) return;
  const Call call(node);
  check_signature(call);
  std::vector<const Type*> types;
  for (const Value* operand : node.operands()) types.push_back(operand != nullptr ? &operand->type : nullptr);
  const auto lookup = [&](size_t input) {
    // Nothing that decides a shape is larger, and a real weight must stay unread.
    constexpr int64_t kLargestRead = 1 << 16;
    const WeightPtr weight = known_weight(*node.input(input));
    return weight && weight->size() <= kLargestRead ? weight->tensor() : Tensor();
  };
  Inference in(call, types, lookup);
  run_inference(in);
  if (call.op().track_function != nullptr && is_worth_tracking(in.output())) {
    try {
      call.op().track_function(in);
    } catch (const Undetermined&) {
      in.output().contents.reset();
    }
  }
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (Value* result = node.output(i)) result->type = std::move(in.output(i));
  }
}

void infer_types(Block& block) {
  for (Value* capture : block.captures()) capture->type = capture->outer()->type;
  for (Node* node : block.nodes()) {
    pace(kPace / 64);
    try {
      infer_node(*node);
    } catch (const Error&) {
      for (Value* result : node->outputs()) {
        if (result != nullptr) result->type = {};
      }
    }
  }
}

std::vector<Type> infer_body(Inference& in, Block& body, std::span<const Type> inputs) {
  // While compiling, the operands' types are those of the node's own values.
  const Values operands = in.node().operands();
  for (size_t i = 0; i < operands.size(); ++i) {
    if (operands[i] != nullptr && in.operands()[i] != &operands[i]->type) throw Undetermined();
  }
  if (inputs.size() != body.inputs().size()) {
    fail(ErrorKind::kInvalidModel, "the body must have {} inputs but has {}", inputs.size(),
         body.inputs().size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) body.inputs()[i]->type = inputs[i];
  infer_types(body);
  std::vector<Type> outputs;
  for (const Value* output : body.outputs()) outputs.push_back(output->type);
  return outputs;
}

}  // namespace tensorgraft
