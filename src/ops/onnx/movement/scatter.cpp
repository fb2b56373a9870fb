// Operators that write into a copy of a tensor: Scatter, ScatterElements, ScatterND, TensorScatter and
// ReverseSequence.

#include <algorithm>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/inference.h"
#include "ops/input_checks.h"
#include "ops/onnx/elementwise/elementwise.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/onnx/movement/index_positions.h"
#include "ops/registry.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

enum class Reduction { kNone, kAdd, kMul, kMax, kMin, kMean };

Reduction reduction_of(const Call& call) {
  return static_cast<Reduction>(
      choice_attribute(call, "reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

/// The output, as a copy of the first input.
Tensor copy_of_data(KernelCall& k) {
  Tensor output = k.allocate();
  copy_view(k.input(), 0, Ints{output.size()}, Ints{1}, output, k.threads());
  return output;
}

/// Writes the blocks of `updates`, from number `first` on, over those at the positions, in order.
void write_blocks(const Tensor& updates, int64_t first, int64_t block, IntSpan positions, Tensor& output) {
  with_movable_type(output.dtype(), [&]<class T>(const T&) {
    const T* in = reinterpret_cast<const T*>(updates.bytes()) + first * block;
    T* out = reinterpret_cast<T*>(output.bytes());
    if (block == 1) {
      return paced_loop(std::ssize(positions), [&](int64_t i) { out[positions[i]] = in[i]; });
    }
    for (const int64_t position : positions) {
      pace(block);
      std::copy_n(in, block, out + position * block);
      in += block;
    }
  });
}

void replace_blocks(KernelCall& k, const AddressedBlocks& targets, const Tensor& updates) {
  Tensor output = copy_of_data(k);
  write_blocks(updates, 0, targets.block, targets.positions, output);
}

/// Calls `combine(total, update)` for each element of each update.
template <class Total, class T, class Combine>
void combine_blocks(const AddressedBlocks& targets, const T* updates, Total* totals, Combine combine) {
  const int64_t block = targets.block;
  for (const int64_t position : targets.positions) {
    pace(4 * block);
    Total* out = totals + position * block;
    vector_loop(block, [=](int64_t i) { out[i] = combine(out[i], updates[i]); });
    updates += block;
  }
}

/// Sums in a type that cannot overflow, and rounds an integer mean down.
template <class T>
void average_blocks(const AddressedBlocks& targets, const T* updates, std::span<T> out) {
  using Wide = std::conditional_t<std::is_integral_v<T>, __int128, long double>;
  std::vector<Wide> sums(out.begin(), out.end());
  combine_blocks(targets, updates, sums.data(), [](Wide sum, T x) { return sum + x; });
  Ints counts(out.size() / targets.block, 1);
  for (const int64_t position : targets.positions) ++counts[position];
  for (size_t i = 0; i < out.size(); ++i) {
    pace(32);
    const int64_t count = counts[i / targets.block];
    Wide mean = sums[i] / count;
    if (std::is_integral_v<T> && mean * count > sums[i]) mean -= 1;
    out[i] = static_cast<T>(mean);
  }
}

/// Whether so many updates go to one place that a sum in float32 would lose the small ones.
bool has_long_sum(const AddressedBlocks& targets, int64_t output_size) {
  constexpr int kLong = 64;
  if (std::ssize(targets.positions) < kLong) return false;
  std::vector<uint8_t> counts = paced_vector<uint8_t>(output_size / targets.block);
  return std::any_of(targets.positions.begin(), targets.positions.end(), [&](int64_t position) {
    pace(4);
    return ++counts[position] == kLong;
  });
}

void scatter(KernelCall& k, const AddressedBlocks& targets) {
  const Reduction reduction = reduction_of(k);
  if (reduction == Reduction::kNone || k.input(2).size() == 0) return replace_blocks(k, targets, k.input(2));
  if (reduction == Reduction::kMean && k.input().dtype() == DType::kBool) fail("bools have no mean");
  const bool is_widened =
      reduction == Reduction::kAdd && is_float(k.input().dtype()) && has_long_sum(targets, k.input().size());
  with_number_type(is_widened ? DType::kFloat64 : k.input().dtype(), [&]<class T>(T) {
    const std::span<T> out = k.output_as<T>();
    paced_loop(std::ssize(out), [out, in = k.input_as<T>()](int64_t i) { out[i] = in[i]; });
    const T* updates = k.input_as<T>(2).data();
    const auto apply = [&](auto combine) { combine_blocks(targets, updates, out.data(), combine); };
    switch (reduction) {
      case Reduction::kAdd:
        return apply([](Wrapping<T> a, Wrapping<T> b) { return static_cast<T>(a + b); });
      case Reduction::kMul:
        return apply([](Wrapping<T> a, Wrapping<T> b) { return static_cast<T>(a * b); });
      case Reduction::kMax:
        return apply([](T a, T b) { return larger_or_nan(a, b); });
      case Reduction::kMin:
        return apply([](T a, T b) { return smaller_or_nan(a, b); });
      default:
        return average_blocks(targets, updates, out);
    }
  });
}

void infer_scatter_elements(Inference& in) {
  same_as_input(in);
  expect_dtype_of_first(in, {2});
  check_element_indices(in);
  expect_shape(in, 2, "updates", in.shape(1));
}

void run_scatter_elements(KernelCall& k) {
  const int axis = normalize_axis(k.get_int("axis"), k.input().rank());
  if (reduction_of(k) == Reduction::kNone) {
    Tensor output = copy_of_data(k);
    // One thread, so that the last of two equal indices wins.
    return for_element_positions(
        output.shape(), axis, k.input(1), Threads(),
        [&](int64_t first, IntSpan positions) { write_blocks(k.input(2), first, 1, positions, output); });
  }
  AddressedBlocks targets = {paced_vector<int64_t>(k.input(1).size())};
  for_element_positions(k.input().shape(), axis, k.input(1), k.threads(),
                        [&](int64_t first, IntSpan positions) {
                          std::copy(positions.begin(), positions.end(), targets.positions.begin() + first);
                        });
  scatter(k, targets);
}

void infer_scatter_nd(Inference& in) {
  same_as_input(in);
  expect_dtype_of_first(in, {2});
  expect_shape(in, 2, "updates", tuple_addressed_shape(in, 0));
}

void run_scatter_nd(KernelCall& k) { scatter(k, tuple_positions(k.input().shape(), k.input(1), 0)); }

void track_scatter(Inference& in) {
  if (reduction_of(in) == Reduction::kNone) track_moved_inputs(in, [](size_t input) { return input != 1; });
}

void infer_tensor_scatter(Inference& in) {
  same_as_input(in);
  expect_dtype_of_first(in, {1});
  expect_integers(in, 2, "write_indices");
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  if (axis == 0) fail(ErrorKind::kInvalidModel, "the sequence axis cannot be 0, which is the batch axis");
  Dims update = in.shape(0);
  update[axis] = in.shape_of_rank(1, in.rank(0))[axis];
  expect_shape(in, 1, "update", update);
  expect_shape(in, 2, "write_indices", {update[0]});
  if ((update[axis] - in.shape(0)[axis] - 1).is_non_negative()) {
    fail("the update {} is longer than the cache {}", in.describe(1), in.describe(0));
  }
}

void run_tensor_scatter(KernelCall& k) {
  const bool is_circular = choice_attribute(k, "mode", {"linear", "circular"}) == 1;
  const Tensor& update = k.input(1);
  if (update.size() == 0) return k.set_output(0, k.input());
  const int axis = normalize_axis(k.get_int("axis"), update.rank());
  const AxisExtents cache = extents_around(k.input().shape(), axis);
  const int64_t length = update.shape()[axis];
  const Ints starts = k.has_input(2) ? to_vector<int64_t>(k.input(2)) : Ints(update.shape()[0]);
  AddressedBlocks targets = {.block = cache.inner};
  for (int64_t outer = 0; outer < cache.outer; ++outer) {
    pace(8 * length);
    const int64_t start = starts[outer / (cache.outer / std::ssize(starts))];
    if (!is_circular && (start < 0 || start > cache.size - length)) {
      fail("cannot write {} positions from index {} into a cache of {}", length, start, cache.size);
    }
    for (int64_t i = 0; i < length; ++i) {
      targets.positions.push_back(outer * cache.size + (start % cache.size + cache.size + i) % cache.size);
    }
  }
  replace_blocks(k, targets, update);
}

void infer_reverse_sequence(Inference& in) {
  same_as_input(in);
  const int64_t batch_axis = in.get_int("batch_axis");
  const int64_t time_axis = in.get_int("time_axis");
  if (std::min(batch_axis, time_axis) != 0 || std::max(batch_axis, time_axis) != 1) {
    fail(ErrorKind::kInvalidModel, "the batch and time axes must be 0 and 1 in some order but are {} and {}",
         batch_axis, time_axis);
  }
  expect_integers(in, 1, "sequence_lens");
  expect_shape(in, 1, "sequence_lens", {shape_of_least_rank(in, 0, 2)[batch_axis]});
}

void run_reverse_sequence(KernelCall& k) {
  const IntSpan shape = k.input().shape();
  const bool is_time_major = k.get_int("time_axis") == 0;
  const int64_t steps = shape[is_time_major ? 0 : 1];
  const IntSpan lengths = k.input_as<int64_t>(1);
  const int64_t batches = std::ssize(lengths);
  const auto position = [&](int64_t batch, int64_t step) {
    return is_time_major ? step * batches + batch : batch * steps + step;
  };
  if (k.input().size() == 0) return k.set_output(0, k.input());
  Ints sources = paced_vector<int64_t>(batches * steps);
  for (int64_t batch = 0; batch < batches; ++batch) {
    pace(steps);
    const int64_t length = lengths[batch];
    if (length < 0 || length > steps) fail("the sequence length {} is not between 0 and {}", length, steps);
    for (int64_t step = 0; step < steps; ++step) {
      sources[position(batch, step)] = position(batch, step < length ? length - 1 - step : step);
    }
  }
  take_blocks(k.input(), 1, sources, element_count(shape.subspan(2)), k.allocate(), k.threads());
}

Op scattering_op(std::string_view type, void (*infer)(Inference&), void (*reference)(KernelCall&)) {
  return Op(type)
      .since(11)
      .inputs(3)
      .attribute("reduction", "none")
      .infer(infer)
      .track(track_scatter)
      .reference(reference);
}

}  // namespace

void add_scatter(Registry& registry) {
  registry.add(
      scattering_op("Scatter", infer_scatter_elements, run_scatter_elements).since(9).attribute("axis", 0));
  registry.add(
      scattering_op("ScatterElements", infer_scatter_elements, run_scatter_elements).attribute("axis", 0));
  registry.add(scattering_op("ScatterND", infer_scatter_nd, run_scatter_nd));
  registry.add(Op("TensorScatter")
                   .since(24)
                   .inputs(2, 3)
                   .attribute("axis", -2)
                   .attribute("mode", "linear")
                   .traits(kMovement)
                   .infer(infer_tensor_scatter)
                   .reference(run_tensor_scatter));
  registry.add(Op("ReverseSequence")
                   .since(10)
                   .inputs(2)
                   .attribute("batch_axis", 1)
                   .attribute("time_axis", 0)
                   .traits(kMovement)
                   .infer(infer_reverse_sequence)
                   .reference(run_reverse_sequence));
}

}  // namespace tensorgraft
