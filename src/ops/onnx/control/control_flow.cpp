// If, Loop and SequenceMap.

#include <limits>

#include "ir/block.h"
#include "ops/infer_types.h"
#include "ops/onnx/control/iteration.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

bool read_condition(const Datum& datum) {
  if (!datum.is_tensor() || datum.dtype() != DType::kBool || datum.tensor().size() != 1) {
    fail("the condition must be one bool but is {}", describe(datum));
  }
  return datum.tensor().data<bool>()[0];
}

void infer_if(Inference& in) {
  const auto infer_branch = [&](std::string_view name) {
    check_body(in, name, 0, in.output_count());
    return infer_body(in, in.body(name), {});
  };
  const std::vector<Type> if_true = infer_branch("then_branch");
  const std::vector<Type> if_false = infer_branch("else_branch");
  const std::optional<Dims>& condition = in.type(0).contents;
  const bool is_decided = condition && condition->size() == 1 && condition->front().is_constant();
  for (size_t i = 0; i < in.output_count(); ++i) {
    if (is_decided) {
      in.output(i) = condition->front().value() != 0 ? if_true[i] : if_false[i];
    } else if (if_true[i].dtype == if_false[i].dtype || if_true[i].dtype == DType::kUndefined ||
               if_false[i].dtype == DType::kUndefined) {
      in.output(i) = either(if_true[i], if_false[i]);
    }
  }
}

void run_if(KernelCall& k) {
  const std::string_view branch = read_condition(k.datum(0)) ? "then_branch" : "else_branch";
  check_body(k, branch, 0, k.output_count());
  std::vector<Datum> results = k.run_body(branch, {});
  for (size_t i = 0; i < results.size(); ++i) {
    // The type may have been inferred from the other branch alone.
    const DType expected = k.has_output(i) ? k.node().output(i)->type.dtype : DType::kUndefined;
    if (expected != DType::kUndefined && !results[i].is_none() && results[i].dtype() != expected) {
      fail(ErrorKind::kInvalidModel, "the branches must agree on output {}, but give {} and {}", i,
           name_of(expected), name_of(results[i].dtype()));
    }
    k.set_output(i, std::move(results[i]));
  }
}

/// The trip count and the condition, ahead of a Loop's carried values. Its body has two such inputs too.
constexpr size_t kControls = 2;

Carried carried_by_loop(const Call& call) {
  const size_t count = std::max(call.input_count(), kControls) - kControls;
  if (call.output_count() < count) {
    fail(ErrorKind::kInvalidModel, "Loop carries {} values but has only {} outputs", count,
         call.output_count());
  }
  check_body(call, "body", kControls + count, 1 + call.output_count());
  return {kControls, 1, count};
}

/// The counter and the condition are scalars, but some exporters declare them with shape [1] and rely on it.
Shape control_shape(const Call& call, size_t index) {
  const std::optional<Declaration>& declared = call.body("body").inputs()[index]->declared;
  return declared && declared->type.rank() == 1 ? Shape{1} : Shape{};
}

std::vector<Type> control_types(const Call& call) {
  return {Type::of(DType::kInt64, to_dims(control_shape(call, 0))),
          Type::of(DType::kBool, to_dims(control_shape(call, 1)))};
}

void infer_loop(Inference& in) {
  const Carried carried = carried_by_loop(in);
  std::vector<Type> inputs = control_types(in);
  for (size_t i = 0; i < carried.count; ++i) inputs.push_back(in.type(kControls + i));
  const std::vector<Type> results = infer_trips(in, inputs, carried);
  for (size_t i = 0; i < carried.count; ++i) in.output(i) = inputs[kControls + i];
  const Dim trips = Dim::unknown();
  for (size_t i = carried.count; i < in.output_count(); ++i) {
    Type& stacked = in.output(i) = any_one_of(results[1 + i]);
    if (stacked.shape) stacked.shape->insert(stacked.shape->begin(), trips);
  }
}

int64_t trip_limit(KernelCall& k) {
  if (!k.has_input(0)) return std::numeric_limits<int64_t>::max();
  if (!is_integer(k.input(0).dtype()) || k.input(0).size() != 1) {
    fail("the trip count must be one integer but is {}", describe(k.input(0)));
  }
  return k.input_as<int64_t>(0)[0];
}

void run_loop(KernelCall& k) {
  const size_t carried = carried_by_loop(k).count;
  const int64_t limit = trip_limit(k);
  // The specification has a counted loop ignore its body's condition. A loop with neither input would never
  // end, so there the body is obeyed, as in other runtimes.
  const bool is_counted = k.has_input(0) && !k.has_input(1);
  const Block& body = k.body("body");
  const bool reads_counter = !body.inputs()[0]->uses().empty();
  const Shape counter_shape = control_shape(k, 0);
  const Tensor conditions[] = {Tensor::of<bool>(control_shape(k, 1), {false}),
                               Tensor::of<bool>(control_shape(k, 1), {true})};

  std::vector<Datum> states(carried);
  for (size_t i = 0; i < carried; ++i) states[i] = k.datum(kControls + i);
  std::vector<Stack> stacks(k.output_count() - carried);
  Tensor counter = Tensor::zeros(DType::kInt64, counter_shape);
  bool condition = !k.has_input(1) || read_condition(k.datum(1));
  int64_t trip = 0;
  for (; trip < limit && (condition || is_counted); ++trip) {
    if (reads_counter) {
      // A new tensor, because a carried value may still be the last one.
      counter = Tensor(DType::kInt64, counter_shape);
      counter.data<int64_t>()[0] = trip;
    }
    std::vector<Datum> arguments;
    arguments.reserve(body.inputs().size() + body.captures().size());
    arguments.emplace_back(counter);
    arguments.emplace_back(conditions[condition ? 1 : 0]);
    for (Datum& state : states) arguments.push_back(std::move(state));
    std::vector<Datum> results = k.run_body("body", std::move(arguments));
    condition = read_condition(results[0]);
    for (size_t i = 0; i < carried; ++i) {
      check_carried(i, k.datum(kControls + i), results[1 + i]);
      states[i] = std::move(results[1 + i]);
    }
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].push(results[1 + carried + i].tensor());
  }

  std::vector<Tensor> empty;
  if (trip == 0) {
    std::vector<Type> types = control_types(k);
    for (const Datum& state : states) types.push_back(Type::of(state));
    empty = empty_stacks(k, types, 1 + carried);
  }
  for (size_t i = 0; i < carried; ++i) k.set_output(i, std::move(states[i]));
  for (size_t i = 0; i < stacks.size(); ++i)
    k.set_output(carried + i, trip == 0 ? empty[i] : stacks[i].tensor());
}

void infer_sequence_map(Inference& in) {
  check_body(in, "body", in.input_count(), in.output_count());
  std::vector<Type> inputs;
  for (size_t i = 0; i < in.input_count(); ++i) {
    inputs.push_back(in.type(i).is_sequence ? any_one_of(in.type(i)) : in.type(i));
  }
  const std::vector<Type> results = infer_body(in, in.body("body"), inputs);
  for (size_t i = 0; i < results.size(); ++i) {
    in.output(i) = any_one_of(results[i]);
    in.output(i).is_sequence = true;
  }
}

void run_sequence_map(KernelCall& k) {
  check_body(k, "body", k.input_count(), k.output_count());
  const size_t length = k.datum(0).length();
  std::vector<Type> types;
  for (size_t i = 0; i < k.input_count(); ++i) {
    const Datum& input = k.datum(i);
    if (input.is_sequence() && input.length() != length) {
      fail("the sequences must have one length, but input 0 has {} tensors and input {} has {}", length, i,
           input.length());
    }
    types.push_back(any_one_of(Type::of(input)));
  }
  std::vector<std::vector<Tensor>> outputs(k.output_count());
  for (size_t at = 0; at < length; ++at) {
    std::vector<Datum> arguments(k.input_count());
    for (size_t i = 0; i < arguments.size(); ++i) {
      arguments[i] = k.datum(i).is_sequence() ? k.datum(i).at(at) : k.input(i);
    }
    const std::vector<Datum> results = k.run_body("body", std::move(arguments));
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(results[i].tensor());
  }
  const std::vector<Tensor> empty = length == 0 ? empty_stacks(k, types, 0) : std::vector<Tensor>();
  for (size_t i = 0; i < outputs.size(); ++i) {
    const DType dtype = (length == 0 ? empty[i] : outputs[i][0]).dtype();
    k.set_output(i, Datum(std::move(outputs[i]), dtype));
  }
}

}  // namespace

void add_control_flow(Registry& registry) {
  registry.add(Op("If")
                   .outputs(1, Op::kAny)
                   .body("then_branch")
                   .body("else_branch")
                   .infer(infer_if)
                   .reference(run_if));
  registry.add(
      Op("Loop").inputs(0, Op::kAny).outputs(1, Op::kAny).body("body").infer(infer_loop).reference(run_loop));
  registry.add(Op("SequenceMap")
                   .since(17)
                   .inputs(1, Op::kAny)
                   .outputs(1, Op::kAny)
                   .body("body")
                   .infer(infer_sequence_map)
                   .reference(run_sequence_map));
}

}  // namespace tensorgraft
