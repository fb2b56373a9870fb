// RNN, GRU and LSTM with constant weights. All the threads project the inputs of a block of steps. Then each
// direction, and each group of rows if there are threads to spare, goes through those steps by itself.

#include <algorithm>

#include "core/threads/watch.h"
#include "cpu/lowering.h"
#include "cpu/matrix_batch.h"
#include "kernels/gemm/gemm_panel.h"
#include "kernels/simd/simd.h"
#include "kernels/vector/vector_math.h"
#include "ops/inference.h"
#include "ops/onnx/layers/recurrence.h"

namespace tensorgraft {
namespace {

/// One direction's weights. A GRU that resets first multiplies its candidate's part of R apart.
struct RecurrentWeights {
  PackedMatrix input, hidden, candidate;
};

/// Some rows of one direction, going from step to step. Their states and gates lie row after row.
struct RecurrentRows {
  const Recurrence& n;
  const RecurrentWeights& weights;
  const Activation* functions;
  const float* hidden_bias;  ///< May be null.
  int64_t rows;
  float* hidden;
  float* cell;
  float* gates;
  Threads threads;

  /// An R that overflows the second-level cache would miss it entirely if every step read it in one order. So
  /// odd steps take each thread's pieces backwards, and start with those that were read last.
  void multiply_hidden(const Epilogue& epilogue, bool is_odd) const {
    const PackedMatrix& r = weights.hidden;
    const int64_t width = panel_width();
    const int64_t panels = divide_up(r.columns(), width);
    const int64_t quarters =
        r.depth() * r.columns() * static_cast<int64_t>(sizeof(float)) / (level2_cache_bytes() / 4);
    const int64_t pieces = std::min(quarters, panels) / threads.count();
    if (pieces < 3 || rows >= 8 * kTileRows)
      return gemm(hidden, n.hidden, rows, r, gates, n.gates, epilogue, threads);
    const int64_t all = pieces * threads.count();
    threads.for_each(all, [&](int64_t task) {
      const int64_t piece = is_odd ? task / pieces * pieces + pieces - 1 - task % pieces : task;
      const int64_t first = panels * piece / all * width;
      const int64_t end = std::min(r.columns(), panels * (piece + 1) / all * width);
      gemm(hidden, n.hidden, rows, PackedMatrix(r.panel(first), r.depth(), end - first), gates + first,
           n.gates, epilogue.at(0, first));
    });
  }

  /// The gates of every row, as far as they do not depend on the cell.
  void open_gates(const float* projected, bool is_odd) const {
    const int64_t size = n.hidden;
    const bool is_gru = n.cell == Recurrence::kGru;
    const bool adds_at_once = !is_gru || n.resets_first;
    const Epilogue epilogue = {1, hidden_bias, adds_at_once ? projected : nullptr, n.gates};
    multiply_hidden(epilogue, is_odd);
    for (int64_t i = 0; !adds_at_once && i < rows * n.gates; i += n.gates)
      combine(Arithmetic::kAdd, {gates + i}, {projected + i}, gates + i, 2 * size);
    if (n.cell == Recurrence::kRnn) return activate_gates(0, gates, size);
    activate_gates(0, gates, n.gates - size);
    float* candidates = gates + n.gates - size;
    for (int64_t row = 0; is_gru && row < rows; ++row) {
      const float* reset = gates + row * n.gates + size;
      float* candidate = candidates + row * n.gates;
      if (n.resets_first) {
        // A GRU has no cell state, so that memory is free.
        combine(Arithmetic::kMul, {reset}, {hidden + row * size}, cell + row * size, size);
      } else {
        combine(Arithmetic::kMul, {reset}, {candidate}, candidate, size);
        combine(Arithmetic::kAdd, {candidate}, {projected + row * n.gates + 2 * size}, candidate, size);
      }
    }
    if (n.resets_first)
      gemm(cell, size, rows, weights.candidate, candidates, n.gates, epilogue.at(0, 2 * size), threads);
    activate_gates(1, candidates, size);
  }

  void update(int64_t row) const {
    const int64_t size = n.hidden;
    float* state = hidden + row * size;
    float* gate = gates + row * n.gates;
    float* candidate = gate + n.gates - size;
    if (n.cell == Recurrence::kRnn) {
      std::copy_n(gate, size, state);
    } else if (n.cell == Recurrence::kGru) {
      const float one = 1;
      combine(Arithmetic::kMul, {gate}, {state}, state, size);
      combine(Arithmetic::kSub, {&one, true}, {gate}, gate, size);
      combine(Arithmetic::kMul, {gate}, {candidate}, candidate, size);
      combine(Arithmetic::kAdd, {candidate}, {state}, state, size);
    } else {
      // The gates are in the order input, output, forget.
      float* memory = cell + row * size;
      combine(Arithmetic::kMul, {gate + 2 * size}, {memory}, memory, size);
      combine(Arithmetic::kMul, {gate}, {candidate}, candidate, size);
      combine(Arithmetic::kAdd, {candidate}, {memory}, memory, size);
      activate(functions[2], memory, state, size);
      combine(Arithmetic::kMul, {gate + size}, {state}, state, size);
    }
  }

  void activate_gates(int function, float* first, int64_t count) const {
    if (n.clip) activate_rows({Activation::Kind::kClip, -*n.clip, *n.clip}, first, rows, count, n.gates);
    activate_rows(functions[function], first, rows, count, n.gates);
  }
};

/// A bound node. Its states are [directions, batch, hidden], and its `x` has the steps first.
struct RecurrentTask {
  /// So many rows repay fetching W, and putting R out of the cache.
  static constexpr int64_t kProjectedRows = 512;
  /// With fewer rows than this, a thread would wait for its weights.
  static constexpr int64_t kLeastGroup = 8;

  Recurrence n;
  const RecurrentWeights* weights;
  int64_t block;
  Place x, bias, lengths, hidden, cell, gates, projected;
  Array y;  ///< [steps, directions, batch, hidden]

  void operator()(const Frame& f) const {
    const int32_t* ends = f.at<int32_t>(lengths);
    for (int64_t row = 0; ends != nullptr && row < n.batch; ++row) {
      n.check_length(ends[row]);
      // An empty sequence ends in zeros, as in ONNX Runtime; the specification leaves it open.
      for (int64_t side = 0; ends[row] == 0 && side < n.directions; ++side) {
        for (const Place& state : {hidden, cell})
          std::fill_n(f.at(state) + (side * n.batch + row) * n.hidden, n.hidden, 0.0F);
      }
    }
    const int64_t share = std::max<int64_t>(1, f.threads().count() / n.directions);
    const int64_t groups = std::clamp<int64_t>(n.batch / kLeastGroup, 1, share);
    for (int64_t done = 0; done < n.steps; done += block) {
      const int64_t count = std::min(block, n.steps - done);
      for (int64_t side = 0; side < n.directions; ++side) {
        gemm(f.at(x) + first_step(side, done, count) * n.batch * n.features, n.features, count * n.batch,
             weights[side].input, projections(f, side), n.gates, {1, bias_of(f, side, 0)}, f.threads());
      }
      f.threads().for_each(n.directions * groups, [&](int64_t task) {
        const int64_t group = task % groups;
        advance(f, task / groups, n.batch * group / groups, n.batch * (group + 1) / groups, done, count,
                Threads(static_cast<int>(share / groups)));
      });
    }
  }

  bool is_reversed(int64_t side) const { return side == 1 || n.direction == Recurrence::Direction::kReverse; }
  int64_t first_step(int64_t side, int64_t done, int64_t count) const {
    return is_reversed(side) ? n.steps - done - count : done;
  }
  float* projections(const Frame& f, int64_t side) const {
    return f.at(projected) + side * block * n.batch * n.gates;
  }
  const float* bias_of(const Frame& f, int64_t side, int64_t half) const {
    return bias.buffer < 0 ? nullptr : f.at(bias) + (2 * side + half) * n.gates;
  }

  void advance(const Frame& f, int64_t side, int64_t first, int64_t end, int64_t done, int64_t count,
               const Threads& threads) const {
    const int32_t* ends = f.at<int32_t>(lengths);
    const int64_t at = side * n.batch + first;

    const RecurrentRows rows = {n,
                                weights[side],
                                &n.functions[side * n.functions.size() / n.directions],
                                bias_of(f, side, 1),
                                end - first,
                                f.at(hidden) + at * n.hidden,
                                f.at(cell) + at * n.hidden,
                                f.at(gates) + at * n.gates,
                                threads};
    for (int64_t i = 0; i < count; ++i) {
      const int64_t index = is_reversed(side) ? count - 1 - i : i;
      const int64_t step = first_step(side, done, count) + index;
      pace(rows.rows * n.gates * (n.hidden / 16 + 4));
      rows.open_gates(projections(f, side) + (index * n.batch + first) * n.gates, step % 2 == 1);
      for (int64_t row = first; row < end; ++row) {
        const bool is_live = ends == nullptr || step < ends[row];
        if (is_live) rows.update(row - first);
        if (y.place.buffer < 0) continue;
        float* out = f.at(y.place) + step * y.strides[0] + side * y.strides[1] + row * y.strides[2];
        is_live ? std::copy_n(rows.hidden + (row - first) * n.hidden, n.hidden, out)
                : std::fill_n(out, n.hidden, 0.0F);
      }
    }
  }
};

class RecurrentStep final : public Step {
 public:
  RecurrentStep(Lowering& l, const Recurrence& n) {
    const auto pack = [&](size_t input, int64_t depth, int64_t first, int64_t count) {
      const std::byte* from = l.constant(input)->unaligned_bytes() + first * depth * sizeof(float);
      return l.store().pack(MatrixView{from, depth, count, 1, depth}, l.threads());
    };
    const int64_t at_once = n.resets_first ? 2 * n.hidden : n.gates;
    for (int64_t first = 0; first < n.directions * n.gates; first += n.gates) {
      weights_.push_back(
          {pack(Recurrence::kW, n.features, first, n.gates), pack(Recurrence::kR, n.hidden, first, at_once),
           n.resets_first ? pack(Recurrence::kR, n.hidden, first + at_once, n.hidden) : PackedMatrix()});
    }
    l.take(Recurrence::kW);
    l.take(Recurrence::kR);
  }

  bool bind(Binder& b) const override {
    const Inference& call = b.call();
    const Recurrence n(call, to_ints(call.shape(Recurrence::kX)), to_ints(call.shape(Recurrence::kR)));
    const auto scratch = [&](int64_t floats) {
      return b.scratch(n.directions * n.batch * floats * sizeof(float));
    };
    const int64_t block = std::clamp<int64_t>(n.steps, 1, divide_up(RecurrentTask::kProjectedRows, n.batch));
    RecurrentTask task = {
        n,
        weights_.data(),
        block,
        b.input_in_order(Recurrence::kX, n.batch_first ? Ints{1, 0, 2} : Ints{0, 1, 2}).place,
        b.dense_input(Recurrence::kBias).place,
        b.dense_input(Recurrence::kLengths).place,
        scratch(n.hidden),
        scratch(n.hidden),
        scratch(n.gates),
        scratch(block * n.gates)};
    if (call.has_output(Recurrence::kY)) {
      task.y = output_with_contiguous_rows(b);
      if (n.batch_first) task.y.strides = permuted(task.y.strides, Ints{1, 2, 0, 3});
    }
    // A state as the node's inputs and outputs see it.
    const auto state = [&](const Place& place) -> Array {
      const Ints order = n.batch_first ? Ints{1, 0, 2} : Ints{0, 1, 2};
      return {{DType::kFloat32, permuted(Ints{n.directions, n.batch, n.hidden}, order),
               permuted(Ints{n.batch * n.hidden, n.hidden, 1}, order)},
              place};
    };
    const auto start = [&](size_t input, const Place& place) {
      if (call.has_input(input) && n.steps > 0) return b.copy(b.input(input), state(place));
      b.emit([place, size = state(place).size()](const Frame& f) { std::fill_n(f.at(place), size, 0.0F); });
    };
    start(Recurrence::kInitialHidden, task.hidden);
    start(Recurrence::kInitialCell, task.cell);
    b.count_multiplies(n.directions * n.steps * n.batch * n.gates * (n.features + n.hidden));
    b.emit(task);
    if (call.has_output(Recurrence::kLastHidden))
      b.copy(state(task.hidden), b.dense_output(Recurrence::kLastHidden));
    if (call.has_output(Recurrence::kLastCell))
      b.copy(state(task.cell), b.dense_output(Recurrence::kLastCell));
    return true;
  }

 private:
  std::vector<RecurrentWeights> weights_;
};

std::unique_ptr<Step> lower_recurrent(Lowering& l) {
  const WeightPtr w = l.constant(Recurrence::kW);
  const WeightPtr r = l.constant(Recurrence::kR);
  if (!w || !r || w->shape().size() != 3 || r->shape().size() != 3 || l.has_input(Recurrence::kPeepholes))
    return nullptr;
  if (l.has_input(Recurrence::kLengths) && l.node().input(Recurrence::kLengths)->type.dtype != DType::kInt32)
    return nullptr;
  const Recurrence n(l, Ints{1, 1, w->shape()[2]}, r->shape());
  const bool fits = w->shape()[0] == n.directions && w->shape()[1] == n.gates && n.gates == n.cell * n.hidden;
  return fits && !n.couples_gates ? std::make_unique<RecurrentStep>(l, n) : nullptr;
}

}  // namespace

void add_recurrent_steps(StepTable& table) {
  for (const char* type : {"RNN", "GRU", "LSTM"}) table.add(type, lower_recurrent);
}

}  // namespace tensorgraft
