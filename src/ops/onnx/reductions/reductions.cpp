// The Reduce operators.

#include <algorithm>
#include <limits>

#include "core/threads/watch.h"
#include "ops/onnx/elementwise/elementwise.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/onnx/reductions/accumulators.h"
#include "ops/onnx/reductions/reduction_axes.h"
#include "ops/registry.h"
#include "ops/tracking.h"

namespace tensorgraft {
namespace {

template <class T>
struct RunningAbsoluteSum : RunningSum<T> {
  void add(T x) {
    if constexpr (std::is_floating_point_v<T>) {
      this->total += std::abs(x);
    } else {
      this->total += x > 0 ? Wrapping<T>(x) : 0 - Wrapping<T>(x);
    }
  }
};

template <class T>
struct RunningSquareSum : RunningSum<T> {
  void add(T x) { this->total += static_cast<Accumulated<T>>(x) * static_cast<Accumulated<T>>(x); }
};

template <class T, bool kLargest>
struct RunningExtreme {
  using Limits = std::numeric_limits<T>;
  T best = Limits::has_infinity ? (kLargest ? -Limits::infinity() : Limits::infinity())
                                : (kLargest ? Limits::min() : Limits::max());

  void add(T x) { best = kLargest ? larger_or_nan(best, x) : smaller_or_nan(best, x); }
  void merge(const RunningExtreme& other) { add(other.best); }
  T result() const { return best; }
};

/// The input as [outer, reduced, inner].
struct Arranged {
  Tensor data;
  AxisExtents extents;
};

/// Copies the input only if kept axes lie between reduced ones.
Arranged arrange(KernelCall& k, DType dtype) {
  const Tensor data = convert(k.input(), dtype);
  const Shape& shape = data.shape();
  const Ints axes = reduction_axes(k);
  const std::vector<bool> is_reduced = axis_mask(axes, data.rank());
  AxisExtents extents;
  bool is_split = false;
  Ints order;
  for (int axis = 0; axis < data.rank(); ++axis) {
    if (is_reduced[axis]) {
      is_split = is_split || (extents.inner != 1 && shape[axis] != 1);
      extents.size *= shape[axis];
    } else {
      (extents.size == 1 ? extents.outer : extents.inner) *= shape[axis];
      order.push_back(axis);
    }
  }
  if (!is_split) return {data, extents};
  order.insert(order.end(), axes.begin(), axes.end());
  const Tensor permuted(dtype, {data.size()});
  copy_permuted(data, shape, order, permuted, k.threads());
  return {permuted, {extents.lines(), extents.size, 1}};
}

template <class Total, class T>
Total reduce_row(const T* in, int64_t size) {
  // Independent totals fill vector registers and hide the latency of each addition.
  constexpr int64_t kLanes = 16;
  Total total;
  int64_t done = 0;
  if (size >= 2 * kLanes) {
    std::array<Total, kLanes> lanes;
    for (; done + kLanes <= size; done += kLanes) {
      // Unrolled by the number of vectors, so that the totals stay in registers.
#pragma GCC unroll 4
      for (int64_t i = 0; i < kLanes; ++i) lanes[i].add(in[done + i]);
    }
    for (const Total& lane : lanes) total.merge(lane);
  }
  for (; done < size; ++done) total.add(in[done]);
  return total;
}

template <class Total, class T>
Total reduce_long_row(const T* in, int64_t size) {
  Total total;
  in_paced_ranges(
      size, [&](int64_t begin, int64_t end) { total.merge(reduce_row<Total>(in + begin, end - begin)); });
  return total;
}

/// `finish` gets each total and the count of its elements.
template <class Total, class T>
void reduce(KernelCall& k, T (*finish)(const Total&, int64_t)) {
  const Arranged arranged = arrange(k, dtype_of<T>());
  const AxisExtents extents = arranged.extents;
  const T* in = arranged.data.data<T>().data();
  T* out = k.output_as<T>().data();
  k.threads().for_ranges(extents.lines(), extents.size + 1, [&](int64_t begin, int64_t end) {
    if (extents.inner == 1) {
      for (int64_t row = begin; row < end; ++row) {
        const T* first = in + row * extents.size;
        out[row] = finish(extents.size > kPace ? reduce_long_row<Total>(first, extents.size)
                                               : reduce_row<Total>(first, extents.size),
                          extents.size);
      }
      return;
    }
    constexpr int64_t kColumns = 256;
    std::array<Total, kColumns> columns;
    while (begin < end) {
      const int64_t width = std::min({kColumns, end - begin, extents.inner - begin % extents.inner});
      std::fill_n(columns.begin(), width, Total());
      const T* row = in + extents.line_start(begin);
      for (int64_t step = 0; step < extents.size; ++step, row += extents.inner) {
        pace(width);
        vector_loop(width, [row, totals = columns.data()](int64_t i) { totals[i].add(row[i]); });
      }
      for (int64_t i = 0; i < width; ++i) out[begin++] = finish(columns[i], extents.size);
    }
  });
}

template <class Total>
auto plain_result(const Total& total, int64_t /*count*/) {
  return total.result();
}

/// For totals whose bits do not depend on whether the integers have a sign.
template <class Body>
void with_wrapping_type(DType dtype, Body body) {
  is_integer(dtype) ? body(int64_t{}) : with_float_type(dtype, body);
}

/// For results that are not whole numbers until they are stored.
template <class Body>
void with_real_type(DType dtype, Body body) {
  with_float_type(is_integer(dtype) ? DType::kFloat64 : dtype, body);
}

template <template <class> class Total>
void run_wrapping(KernelCall& k) {
  with_wrapping_type(k.input().dtype(), [&]<class T>(T) { reduce(k, plain_result<Total<T>>); });
}

void run_l1(KernelCall& k) {
  with_number_type(k.input().dtype(), [&]<class T>(T) { reduce(k, plain_result<RunningAbsoluteSum<T>>); });
}

template <class T>
T mean_of(const RunningSum<T>& sum, int64_t count) {
  if constexpr (std::is_integral_v<T>) return count == 0 ? 0 : sum.result() / static_cast<T>(count);
  return static_cast<T>(static_cast<double>(sum.total) / static_cast<double>(count));
}

void run_mean(KernelCall& k) {
  with_number_type(k.input().dtype(), [&]<class T>(T) { reduce(k, mean_of<T>); });
}

void run_l2(KernelCall& k) {
  with_real_type(k.input().dtype(), [&]<class T>(T) {
    reduce(
        k, +[](const RunningSquareSum<T>& sum, int64_t) { return static_cast<T>(std::sqrt(sum.total)); });
  });
}

void run_log_sum(KernelCall& k) {
  with_real_type(k.input().dtype(), [&]<class T>(T) {
    reduce(
        k, +[](const RunningSum<T>& sum, int64_t) { return static_cast<T>(std::log(sum.total)); });
  });
}

void run_log_sum_exp(KernelCall& k) {
  with_real_type(k.input().dtype(), [&]<class T>(T) { reduce(k, plain_result<RunningLogSumExp<T>>); });
}

/// The bits of the lowest or highest value of an integer type or bool.
int64_t integer_limit(DType dtype, bool lowest) {
  if (!is_signed_integer(dtype)) return lowest ? 0 : -1;
  const int64_t highest = INT64_MAX >> (64 - bits_of(dtype));
  return lowest ? -highest - 1 : highest;
}

template <bool kLargest>
void run_extreme(KernelCall& k) {
  const DType dtype = k.input().dtype();
  if (k.input().size() == 0 && (is_integer(dtype) || dtype == DType::kBool)) {
    const std::span<int64_t> out = k.output_as<int64_t>();
    return std::fill(out.begin(), out.end(), integer_limit(dtype, kLargest));
  }
  with_number_lanes(dtype, [&]<class T>(T) { reduce(k, plain_result<RunningExtreme<T, kLargest>>); });
}

void infer_reduce(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  const bool keeps_axes = in.get_bool("keepdims");
  if (in.has_input(1) && (!in.type(1).is_static() || !all_constant(in.dims(1)))) {
    const int64_t rank = in.rank(0) - (keeps_axes ? 0 : product(in.shape(1)).value());
    if (rank >= 0) in.output().shape = unknown_dims(rank);
    return;
  }
  const std::vector<bool> is_reduced = axis_mask(reduction_axes(in), in.rank(0));
  Dims shape;
  for (int axis = 0; axis < in.rank(0); ++axis) {
    if (!is_reduced[axis] || keeps_axes) shape.push_back(is_reduced[axis] ? Dim(1) : in.shape(0)[axis]);
  }
  in.output().shape = std::move(shape);
}

/// Follows a reduction of a whole tensor to one element.
void track_total(Inference& in, Dim (*combine)(const Dim&, const Dim&)) {
  if (product(*in.output().shape) != 1 || !is_tracked(in.dtype(0), product(in.shape(0)).value())) return;
  const Dims elements = in.dims(0);
  if (elements.empty()) return;
  Dim total = elements[0];
  for (size_t i = 1; i < elements.size(); ++i) total = combine(total, elements[i]);
  in.output().contents = Dims{stored_as(in.dtype(0), total)};
}

void track_sum(Inference& in) {
  track_total(in, [](const Dim& a, const Dim& b) { return a + b; });
}

void track_product(Inference& in) {
  track_total(in, [](const Dim& a, const Dim& b) { return a * b; });
}

}  // namespace

void add_reductions(Registry& registry) {
  const auto add = [&](std::string_view type, void (*reference)(KernelCall&),
                       void (*track)(Inference&) = nullptr) {
    const Op op = Op(type).attribute("keepdims", 1).infer(infer_reduce).track(track).reference(reference);
    registry.add(Op(op).optional("axes"));
    registry.add(
        Op(op).since(type == "ReduceSum" ? 13 : 18).inputs(1, 2).attribute("noop_with_empty_axes", 0));
  };
  add("ReduceSum", run_wrapping<RunningSum>, track_sum);
  add("ReduceProd", run_wrapping<RunningProduct>, track_product);
  add("ReduceSumSquare", run_wrapping<RunningSquareSum>);
  add("ReduceMean", run_mean);
  add("ReduceL1", run_l1);
  add("ReduceL2", run_l2);
  add("ReduceLogSum", run_log_sum);
  add("ReduceLogSumExp", run_log_sum_exp);
  add("ReduceMax", run_extreme<true>, [](Inference& in) { track_total(in, max); });
  add("ReduceMin", run_extreme<false>, [](Inference& in) { track_total(in, min); });
}

}  // namespace tensorgraft
