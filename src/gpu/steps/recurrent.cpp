// RNN, GRU and LSTM. The inputs of all steps are projected at once, and then each step is a product and a
// kernel, for both directions together.

#include <array>
#include <cmath>

#include "gpu/lowering.h"
#include "gpu/steps/product.h"
#include "ops/onnx/layers/recurrence.h"

namespace tensorgraft::gpu {
namespace {

using enum Recurrence::Input;
using enum Recurrence::Output;

bool has_one_set_of_functions(const Recurrence& n) {
  const size_t count = n.functions.size() / n.directions;
  return std::equal(n.functions.begin(), n.functions.begin() + static_cast<ptrdiff_t>(count),
                    n.functions.end() - static_cast<ptrdiff_t>(count),
                    [](const Activation& a, const Activation& b) {
                      return a.kind == b.kind && a.alpha == b.alpha && a.beta == b.beta;
                    });
}

/// [directions, steps * batch, gates]
Array project_inputs(Binding& b, const Recurrence& n) {
  const Array x = b->input_in_order(kX, n.batch_first ? Ints{1, 0, 2} : Ints{0, 1, 2});
  const Product product = {{{x.dtype, {n.steps * n.batch, n.features}, {n.features, 1}}, x.place},
                           b->input(kW),
                           b.scratch(DType::kFloat32, {n.directions, n.steps * n.batch, n.gates}),
                           n.features};
  product.emit(b);
  return product.out;
}

bool bind_recurrent(Binding& b) {
  const Inference& call = b.call();
  const Recurrence n(call, to_ints(call.shape(kX)), to_ints(call.shape(kR)));
  // Each step's launches are kept, which is not worth it for a sequence that is all but endless.
  constexpr int64_t kMostSteps = 1 << 14;
  if (call.dtype(kX) != DType::kFloat32 || n.steps == 0 || n.steps > kMostSteps ||
      !has_one_set_of_functions(n))
    return false;
  if (call.has_input(kLengths)) b.check_integers(kLengths, [n](int64_t length) { n.check_length(length); });
  // Between the layout of the node's states and [directions, batch, size].
  const auto by_direction = [&](const Array& state) {
    return n.batch_first ? transposed(state, Ints{1, 0, 2}) : state;
  };
  const auto initial_state = [&](size_t input) {
    Array state = b.scratch(DType::kFloat32, {n.directions, n.batch, n.hidden});
    call.has_input(input) ? b->copy(by_direction(b->input(input)), state) : b.fill(state);
    return state;
  };
  const Array hidden = initial_state(kInitialHidden);
  const Array cell = initial_state(kInitialCell);
  const Array gates = b.scratch(DType::kFloat32, {n.directions, n.batch, n.gates});
  Array y = b.output_if_wanted(kY);
  if (call.has_output(kY) && n.batch_first) y = transposed(y, Ints{1, 2, 0, 3});
  y.strides.resize(4);

  Launch launch("recurrent");
  launch.define("GATES", n.cell)
      .reads("projected", project_inputs(b, n))
      .reads("gates", gates)
      .reads("bias", b->dense_input(kBias))
      .reads("peepholes", b->dense_input(kPeepholes))
      .reads("lengths", b->dense_input(kLengths))
      .writes("hidden", hidden)
      .writes("cell", cell)
      .writes("y", y)
      .size("directions", n.directions)
      .size("steps", n.steps)
      .size("batch", n.batch)
      .size("size", n.hidden)
      .size("y_step", y.strides[0])
      .size("y_side", y.strides[1])
      .size("y_row", y.strides[2])
      .size("is_reversed", n.direction == Recurrence::Direction::kReverse)
      .size("resets_first", n.resets_first)
      .size("couples_gates", n.couples_gates)
      .real("clip", n.clip.value_or(INFINITY));
  constexpr std::array kFunctions = {"FIRST", "SECOND", "THIRD"};
  for (size_t i = 0; i < n.functions.size() / n.directions; ++i)
    launch.activation(kFunctions[i], n.functions[i]);

  const auto multiply = [&](const Array& state, int64_t first, int64_t count) {
    Product product = {state, sliced(b->input(kR), 1, first, count), sliced(gates, 2, first, count),
                       n.hidden};
    product.may_use_scratch = false;
    product.emit(b);
  };
  for (int64_t done = 0; done < n.steps; ++done) {
    const auto advance = [&](bool only_resets) {
      b.emit_each(Launch(launch).define("ONLY_RESETS", only_resets).size("done", done), hidden.size());
    };
    multiply(hidden, 0, n.resets_first ? 2 * n.hidden : n.gates);
    if (n.resets_first) {
      advance(true);
      multiply(cell, 2 * n.hidden, n.hidden);
    }
    advance(false);
  }
  if (call.has_output(kLastHidden)) b->copy(hidden, by_direction(b->dense_output(kLastHidden)));
  if (call.has_output(kLastCell)) b->copy(cell, by_direction(b->dense_output(kLastCell)));
  return true;
}

}  // namespace

void add_recurrent_steps(StepTable& table) {
  for (const char* type : {"RNN", "GRU", "LSTM"}) table.add<bind_recurrent>(type, StepTable::kFloats);
}

}  // namespace tensorgraft::gpu
