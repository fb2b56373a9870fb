// Group, which stands for the nodes in its body.

#include "ops/fused/group.h"

#include <algorithm>

#include "ops/inference.h"
#include "ops/kernel.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// Runs may bind a group at once, so the body's own types stay as they are.
void infer_group(Inference& in) {
  const Block& body = in.body("");
  if (body.inputs().size() != in.input_count() || body.outputs().size() != in.output_count())
    fail(ErrorKind::kInvalidModel, "the body must have the node's inputs and outputs");
  std::vector<std::pair<const Value*, Type>> results;
  const auto type_of = [&](const Value* value) -> const Type* {
    if (value == nullptr) return nullptr;
    const auto input = std::find(body.inputs().begin(), body.inputs().end(), value);
    if (input != body.inputs().end()) return in.operands()[input - body.inputs().begin()];
    const auto result =
        std::find_if(results.begin(), results.end(), [&](const auto& made) { return made.first == value; });
    return result != results.end() ? &result->second : &value->type;
  };
  std::vector<const Type*> operands;
  for (const Node* member : body.nodes()) {
    try {
      operands.clear();
      for (const Value* operand : member->operands()) operands.push_back(type_of(operand));
      // Such as the axes of a reduction.
      const auto known_integers = [&](size_t input) {
        const WeightPtr& constant = member->input(input)->constant();
        return constant && constant->dtype() == DType::kInt64 ? constant->tensor() : Tensor();
      };
      Inference own(Call(*member), operands, known_integers);
      check_signature(own);
      run_inference(own);
      for (size_t i = 0; i < own.output_count(); ++i)
        results.emplace_back(member->output(i), std::move(own.output(i)));
    } catch (...) {
      rethrow_at(*member);
    }
  }
  for (size_t i = 0; i < in.output_count(); ++i) {
    if (const Type* type = type_of(body.outputs()[i])) in.output(i) = *type;
  }
}

void run_group(KernelCall& k) {
  std::vector<Datum> inputs(k.input_count());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (k.has_input(i)) inputs[i] = k.datum(i);
  }
  std::vector<Datum> results = k.run_body("", std::move(inputs));
  for (size_t i = 0; i < results.size(); ++i) k.set_output(i, std::move(results[i]));
}

}  // namespace

void add_group(Registry& registry) {
  registry.add(Op("Group", kEngineDomain)
                   .inputs(1, Op::kAny)
                   .outputs(1, Op::kAny)
                   .required("backend")
                   .required("lead")
                   .required("pass")
                   .body("")
                   .infer(infer_group)
                   .reference(run_group));
}

}  // namespace tensorgraft
