// RNN, GRU and LSTM. The inputs of many steps are projected at once, and the directions run side by side.

#include <algorithm>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/layers/gate_function.h"
#include "ops/onnx/layers/recurrence.h"
#include "ops/registry.h"
#include "ops/routines.h"

namespace tensorgraft {
namespace {

using enum Recurrence::Input;
using enum Recurrence::Output;
using enum Recurrence::Cell;
using Cell = Recurrence::Cell;
using Direction = Recurrence::Direction;

Cell cell_of(const Call& call) {
  return call.op().type == "LSTM" ? kLstm : call.op().type == "GRU" ? kGru : kRnn;
}

Direction direction_of(const Call& call) {
  return Direction{choice_attribute(call, "direction", {"forward", "reverse", "bidirectional"})};
}

void infer_recurrent(Inference& in) {
  for (Type& output : in.outputs()) output.dtype = in.type(kX).dtype;
  expect_dtype_of_first(in, {kW, kR, kBias, kInitialHidden, kInitialCell, kPeepholes});
  expect_integers(in, kLengths, "sequence_lens");
  const bool batch_first = in.get_bool("layout");
  const Dims x = in.type(kX).shape ? in.shape_of_rank(kX, 3) : unknown_dims(3);
  const Dim& steps = x[batch_first ? 1 : 0];
  const Dim& batch = x[batch_first ? 0 : 1];
  const Dim directions = direction_of(in) == Direction::kBoth ? 2 : 1;
  const Dim hidden =
      in.has("hidden_size") ? positive_attribute(in, "hidden_size") : in.shape_of_rank(kR, 3)[2];
  const Dim gates = hidden * static_cast<int64_t>(cell_of(in));
  const Dims state = batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  expect_shape(in, kW, "W", {directions, gates, x[2]});
  expect_shape(in, kR, "R", {directions, gates, hidden});
  expect_shape(in, kBias, "B", {directions, gates * 2});
  expect_shape(in, kLengths, "sequence_lens", {batch});
  expect_shape(in, kInitialHidden, "initial_h", state);
  expect_shape(in, kInitialCell, "initial_c", state);
  expect_shape(in, kPeepholes, "P", {directions, hidden * 3});
  in.output(kY).shape =
      batch_first ? Dims{batch, steps, directions, hidden} : Dims{steps, directions, batch, hidden};
  in.output(kLastHidden).shape = in.output(kLastCell).shape = state;
}

/// The same, with what only a run knows.
struct Run : Recurrence {
  explicit Run(const KernelCall& k)
      : Recurrence(k, k.input(kX).shape(), k.input(kR).shape()),
        routines(&k.routines()),
        lengths(k.has_input(kLengths) ? to_vector<int64_t>(k.input(kLengths)) : Ints(batch, steps)) {
    for (const int64_t length : lengths) check_length(length);
  }

  int64_t state_at(int64_t side, int64_t row) const {
    return (batch_first ? row * directions + side : side * batch + row) * hidden;
  }
  int64_t output_at(int64_t step, int64_t side, int64_t row) const {
    return (batch_first ? (row * steps + step) * directions + side
                        : (step * directions + side) * batch + row) *
           hidden;
  }

  const Routines* routines;
  Ints lengths;
};

/// The node's tensors; null where one is left out. `x` has its steps first.
template <class T>
struct Tensors {
  const T *x, *w, *r, *bias, *initial_hidden, *initial_cell, *peepholes;
  T *y, *last_hidden, *last_cell;
};

/// One direction, from its first step to its last.
template <class T>
class Pass {
 public:
  Pass(const Run& n, const Tensors<T>& tensors, int64_t side, const Threads& threads)
      : n_(n),
        tensors_(tensors),
        side_(side),
        functions_(&n.functions[side * n.functions.size() / n.directions]),
        from_input_(map_of(tensors.w, n.features, 0, n.gates, threads)),
        from_hidden_(map_of(tensors.r, n.hidden, 0, n.resets_first ? 2 * n.hidden : n.gates, threads)),
        from_reset_(map_of(tensors.r, n.hidden, 2 * n.hidden, n.resets_first ? n.hidden : 0, threads)),
        bias_(tensors.bias
                  ? std::vector<T>(tensors.bias + side * 2 * n.gates, tensors.bias + (side + 1) * 2 * n.gates)
                  : std::vector<T>(2 * n.gates)),
        hidden_(initial_state(tensors.initial_hidden)),
        cell_(initial_state(tensors.initial_cell)),
        gates_(paced_vector<T>(n.batch * n.gates)) {}

  void run() {
    // Enough rows for the GEMM to reach its speed, and few enough for their projections to stay in the cache.
    const int64_t block = std::min(n_.steps, divide_up(96, n_.batch));
    const bool reverse = side_ == 1 || n_.direction == Direction::kReverse;
    std::vector<T> projected = paced_vector<T>(block * n_.batch * n_.gates);
    for (int64_t done = 0; done < n_.steps; done += block) {
      const int64_t count = std::min(block, n_.steps - done);
      const int64_t first = reverse ? n_.steps - done - count : done;
      from_input_(tensors_.x + first * n_.batch * n_.features, count * n_.batch, projected.data(), n_.gates);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t index = reverse ? count - 1 - i : i;
        advance(first + index, &projected[index * n_.batch * n_.gates]);
      }
    }
    store_state(hidden_, tensors_.last_hidden);
    store_state(cell_, tensors_.last_cell);
  }

 private:
  /// The map to `count` gate elements from `first` on.
  LinearMap<T> map_of(const T* weights, int64_t depth, int64_t first, int64_t count,
                      const Threads& threads) const {
    const T* start = count == 0 ? nullptr : weights + (side_ * n_.gates + first) * depth;
    return n_.routines->linear_map({n_.steps * n_.batch, count, depth}, StridedMatrix<T>{start, 1, depth},
                                   threads);
  }

  std::vector<T> initial_state(const T* given) const {
    std::vector<T> state = paced_vector<T>(n_.batch * n_.hidden);
    for (int64_t row = 0; given != nullptr && row < n_.batch; ++row) {
      // An empty sequence ends in zeros, as in ONNX Runtime; the specification leaves it open.
      if (n_.lengths[row] > 0)
        std::copy_n(given + n_.state_at(side_, row), n_.hidden, &state[row * n_.hidden]);
    }
    return state;
  }

  void store_state(const std::vector<T>& state, T* out) const {
    for (int64_t row = 0; out != nullptr && row < n_.batch; ++row) {
      std::copy_n(&state[row * n_.hidden], n_.hidden, out + n_.state_at(side_, row));
    }
  }

  void advance(int64_t step, T* projected) {
    const int64_t size = n_.hidden;
    from_hidden_(hidden_.data(), n_.batch, gates_.data(), n_.gates);
    if (n_.cell == kGru) open_gru_gates(projected);
    for (int64_t row = 0; row < n_.batch; ++row) {
      T* hidden = &hidden_[row * size];
      T* gates = &gates_[row * n_.gates];
      const T* input = projected + row * n_.gates;
      pace(4 * n_.gates);
      const bool is_live = step < n_.lengths[row];
      if (is_live && n_.cell == kRnn) update_rnn(input, gates, hidden);
      if (is_live && n_.cell == kGru) update_gru(input, gates, hidden);
      if (is_live && n_.cell == kLstm) update_lstm(input, gates, hidden, &cell_[row * size]);
      if (tensors_.y == nullptr) continue;
      T* y = tensors_.y + n_.output_at(step, side_, row);
      is_live ? std::copy_n(hidden, size, y) : std::fill_n(y, size, T{});
    }
  }

  /// Adds the projected input and both biases to the first `count` gate elements.
  void complete(const T* input, T* gates, int64_t count) const {
    vector_loop(count, [=, w = bias_.data(), r = &bias_[n_.gates]](int64_t i) {
      gates[i] += input[i] + w[i] + r[i];
    });
  }

  void activate_gates(int function, T* values, int64_t count) const {
    for (int64_t i = 0; n_.clip && i < count; ++i) values[i] = std::clamp<T>(values[i], -*n_.clip, *n_.clip);
    n_.routines->activate(functions_[function], values, count);
  }

  void update_rnn(const T* input, T* gates, T* hidden) const {
    complete(input, gates, n_.hidden);
    activate_gates(0, gates, n_.hidden);
    std::copy_n(gates, n_.hidden, hidden);
  }

  /// The update and reset gates of every row, and what the candidate takes from the hidden state.
  void open_gru_gates(const T* projected) {
    const int64_t size = n_.hidden;
    for (int64_t row = 0; row < n_.batch; ++row) {
      T* gates = &gates_[row * n_.gates];
      complete(projected + row * n_.gates, gates, 2 * size);
      activate_gates(0, gates, 2 * size);
      if (!n_.resets_first) continue;
      // A GRU has no cell state, so that memory is free.
      vector_loop(size, [out = &cell_[row * size], hidden = &hidden_[row * size],
                         reset = gates + size](int64_t i) { out[i] = reset[i] * hidden[i]; });
    }
    if (n_.resets_first) from_reset_(cell_.data(), n_.batch, &gates_[2 * size], n_.gates);
  }

  void update_gru(const T* input, T* gates, T* hidden) const {
    const int64_t size = n_.hidden;
    const T* update = gates;
    const T* reset = gates + size;
    T* candidate = gates + 2 * size;
    vector_loop(size, [=, r = &bias_[n_.gates + 2 * size]](int64_t i) { candidate[i] += r[i]; });
    if (!n_.resets_first) vector_loop(size, [=](int64_t i) { candidate[i] *= reset[i]; });
    vector_loop(size,
                [=, x = input + 2 * size, w = &bias_[2 * size]](int64_t i) { candidate[i] += x[i] + w[i]; });
    activate_gates(1, candidate, size);
    vector_loop(size, [=](int64_t i) { hidden[i] = (1 - update[i]) * candidate[i] + update[i] * hidden[i]; });
  }

  void update_lstm(const T* input, T* gates, T* hidden, T* cell) const {
    const int64_t size = n_.hidden;
    const auto open = [&](int64_t index) {
      T* gate = gates + index * size;
      if (tensors_.peepholes != nullptr) {
        const T* peephole = tensors_.peepholes + (3 * side_ + index) * size;
        vector_loop(size, [=](int64_t i) { gate[i] += peephole[i] * cell[i]; });
      }
      activate_gates(0, gate, size);
      return gate;
    };
    complete(input, gates, 4 * size);
    const T* admit = open(0);
    T* keep = open(2);
    if (n_.couples_gates) vector_loop(size, [=](int64_t i) { keep[i] = 1 - admit[i]; });
    T* candidate = gates + 3 * size;
    activate_gates(1, candidate, size);
    vector_loop(size, [=](int64_t i) { hidden[i] = cell[i] = keep[i] * cell[i] + admit[i] * candidate[i]; });
    const T* emit = open(1);
    // As in ONNX Runtime, `clip` bounds the gates and not the cell state.
    n_.routines->activate(functions_[2], hidden, size);
    vector_loop(size, [=](int64_t i) { hidden[i] *= emit[i]; });
  }

  const Run& n_;
  const Tensors<T>& tensors_;
  int64_t side_;
  const Activation* functions_;
  LinearMap<T> from_input_, from_hidden_, from_reset_;
  std::vector<T> bias_, hidden_, cell_, gates_;
};

template <class T>
void recur(KernelCall& k, const Run& n) {
  const auto in = [&](size_t index) { return k.has_input(index) ? k.input_as<T>(index).data() : nullptr; };
  const auto out = [&](size_t index) { return k.has_output(index) ? k.output_as<T>(index).data() : nullptr; };
  Tensors<T> tensors{in(kX),           in(kW),         in(kR),  in(kBias),        in(kInitialHidden),
                     in(kInitialCell), in(kPeepholes), out(kY), out(kLastHidden), out(kLastCell)};
  if (n.batch == 0 || n.hidden == 0) return;
  std::vector<T> steps_first;
  if (n.batch_first) {
    for (int64_t i = 0; i < n.steps * n.batch; ++i) {
      const T* row = tensors.x + (i % n.batch * n.steps + i / n.batch) * n.features;
      pace(n.features);
      steps_first.insert(steps_first.end(), row, row + n.features);
    }
    tensors.x = steps_first.data();
  }
  // Each direction keeps its weights in the cache of its own cores.
  const Threads share(std::max(1, k.threads().count() / static_cast<int>(n.directions)));
  k.threads().for_each(n.directions, [&](int64_t side) { Pass<T>(n, tensors, side, share).run(); });
}

void recurrent(KernelCall& k) {
  with_float_type(k.input().dtype(), [&]<class T>(T) { recur<T>(k, Run(k)); });
}

Op recurrent_op(const char* type) {
  return Op(type)
      .inputs(3, 6)
      .outputs(0, 2)
      .attribute("direction", "forward")
      .attribute("layout", 0)
      .optional("hidden_size")
      .optional("clip")
      .optional("activations")
      .optional("activation_alpha")
      .optional("activation_beta")
      .optional("output_sequence")
      .infer(infer_recurrent)
      .reference(recurrent);
}

}  // namespace

Recurrence::Recurrence(const Call& call, IntSpan x, IntSpan r)
    : cell(cell_of(call)),
      direction(direction_of(call)),
      batch_first(call.get_bool("layout")),
      steps(x[batch_first ? 1 : 0]),
      batch(x[batch_first ? 0 : 1]),
      features(x[2]),
      directions(r[0]),
      gates(r[1]),
      hidden(r[2]),
      resets_first(cell == kGru && !call.get_bool("linear_before_reset")),
      couples_gates(cell == kLstm && call.get_bool("input_forget")) {
  using Kind = Activation::Kind;
  static constexpr Kind kDefaults[] = {Kind::kSigmoid, Kind::kTanh, Kind::kTanh};
  const std::span<const Kind> all(kDefaults);
  functions = gate_functions(call,
                             cell == kRnn   ? all.last(1)
                             : cell == kGru ? all.first(2)
                                            : all,
                             directions);
  if (call.has("clip")) clip = call.get_float("clip");
  if (clip && !(*clip > 0))
    fail(ErrorKind::kInvalidModel, "attribute 'clip' must be positive but is {}", *clip);
}

void Recurrence::check_length(int64_t length) const {
  if (length < 0 || length > steps) fail("sequence length {} is out of range for {} steps", length, steps);
}

void add_recurrent(Registry& registry) {
  registry.add(recurrent_op("RNN"));
  registry.add(recurrent_op("GRU").attribute("linear_before_reset", 0));
  registry.add(recurrent_op("LSTM").inputs(3, 8).outputs(0, 3).attribute("input_forget", 0));
}

}  // namespace tensorgraft
