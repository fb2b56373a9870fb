// Sums and extremes along any axes, and the positions of extremes. They walk the input as it lies, and their
// result keeps the order of the axes that remain.

#include <algorithm>
#include <numeric>

#include "cpu/images/channels.h"
#include "cpu/lowering.h"
#include "kernels/vector/folds.h"
#include "ops/inference.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/reductions/reduction_axes.h"

namespace tensorgraft {
namespace {

/// The columns of one task: a kilobyte of each row.
constexpr int64_t kFoldedColumns = 256;

/// Neighbouring axes that are all reduced, or all kept.
struct AxisRun {
  int64_t size;
  bool is_reduced;
};

/// From the outermost in memory on. At least one is reduced.
std::vector<AxisRun> axis_runs(const Array& x, IntSpan order, const std::vector<bool>& is_reduced) {
  std::vector<AxisRun> runs;
  for (const int64_t axis : order) {
    if (x.shape[axis] == 1) continue;
    if (runs.empty() || runs.back().is_reduced != is_reduced[axis]) runs.push_back({1, is_reduced[axis]});
    runs.back().size *= x.shape[axis];
  }
  if (std::ranges::none_of(runs, &AxisRun::is_reduced)) runs.insert(runs.begin(), {1, true});
  return runs;
}

/// Takes the longest reduced run out of `runs`.
AxisExtents take_longest_run(std::vector<AxisRun>& runs) {
  const auto longest =
      std::ranges::max_element(runs, {}, [](AxisRun run) { return run.is_reduced ? run.size : 0; });
  const auto times = [](int64_t size, AxisRun run) { return size * run.size; };
  const AxisExtents extents = {std::accumulate(runs.begin(), longest, int64_t{1}, times), longest->size,
                               std::accumulate(longest + 1, runs.end(), int64_t{1}, times)};
  runs.erase(longest);
  return extents;
}

Array reduced_output(Binder& b, IntSpan order, const std::vector<bool>& is_reduced) {
  if (b.output_shape().size() == order.size()) return b.output_in_order(0, order);
  Ints kept;
  for (const int64_t axis : order) {
    if (!is_reduced[axis]) kept.push_back(std::count(is_reduced.begin(), is_reduced.begin() + axis, false));
  }
  return b.output_in_order(0, kept);
}

/// Folds the middle axis of `in` in so many parts, and so writes [outer, parts, inner].
void emit_fold(Binder& b, const Fold& fold, Place in, AxisExtents extents, int64_t parts, Place out) {
  b.emit([=](const Frame& frame) {
    const int64_t size = extents.size;
    const int64_t inner = extents.inner;
    if (inner == 1 && parts == 1) {
      return frame.threads().for_ranges(extents.outer, size / 2 + 8, [&](int64_t begin, int64_t end) {
        fold_rows(fold, frame.at(in) + begin * size, end - begin, size, frame.at(out) + begin);
      });
    }
    const int64_t blocks = divide_up(inner, kFoldedColumns);
    const int64_t cost = size / parts * std::min(inner, kFoldedColumns) / 2 + 16;
    frame.threads().for_ranges(extents.outer * parts * blocks, cost, [&](int64_t begin, int64_t end) {
      for (int64_t task = begin; task < end; ++task) {
        const int64_t line = task / blocks;
        const int64_t column = task % blocks * kFoldedColumns;
        const int64_t first = size * (line % parts) / parts;
        const int64_t rows = size * (line % parts + 1) / parts - first;
        const float* from = frame.at(in) + (line / parts * size + first) * inner + column;
        float* to = frame.at(out) + line * inner + column;
        inner == 1 ? fold_rows(fold, from, 1, rows, to)
                   : fold_columns(fold, from, rows, std::min(kFoldedColumns, inner - column), inner, to);
      }
    });
  });
}

/// The parts in which threads share a long line. They do not depend on the threads, so neither does the
/// result.
int64_t parts_of_line(const AxisExtents& extents) {
  return std::max<int64_t>(extents.size * std::min(extents.inner, kFoldedColumns) >> 16, 1);
}

bool bind_fold(Binder& b, Fold fold, bool takes_mean, const Ints& axes) {
  const Array& input = b.input(0);
  if (input.dtype != DType::kFloat32 || input.size() == 0 || axes.empty()) return false;
  const bool is_spatial = axes[0] == 2 && std::ssize(axes) == input.rank() - 2;
  if (is_spatial && (takes_mean || fold.kind == Fold::kLargest) && bind_channel_pool(b, !takes_mean))
    return true;

  const Ints order = input.order();
  const std::vector<bool> is_reduced = axis_mask(axes, input.rank());
  std::vector<AxisRun> runs = axis_runs(input, order, is_reduced);
  Place from = b.input_in_order(0, order).place;
  const Array output = reduced_output(b, order, is_reduced);
  if (takes_mean) fold.scale = static_cast<double>(output.size()) / static_cast<double>(input.size());
  // Each pass leaves floats of which the next finds the sum, the length or the extreme.
  while (std::ranges::any_of(runs, &AxisRun::is_reduced)) {
    for (AxisExtents extents = take_longest_run(runs); extents.size > 0;) {
      const int64_t parts = parts_of_line(extents);
      const bool is_last = parts == 1 && std::ranges::none_of(runs, &AxisRun::is_reduced);
      const Place to = is_last ? output.place : b.scratch(extents.lines() * parts * sizeof(float));
      emit_fold(b, fold, from, extents, parts, to);
      from = to;
      fold.scale = 1;
      if (fold.kind == Fold::kSquares && !fold.takes_root) fold.kind = Fold::kSum;
      extents.size = parts > 1 ? parts : 0;
    }
  }
  return true;
}

template <Fold::Kind kKind, bool kTakesMean = false, bool kTakesRoot = false>
bool bind_reduce(Binder& b) {
  return bind_fold(b, {.kind = kKind, .takes_root = kTakesRoot}, kTakesMean, reduction_axes(b.call()));
}

template <Fold::Kind kKind>
bool bind_global_fold(Binder& b) {
  Ints axes(std::max(b.input(0).rank() - 2, 0));
  std::iota(axes.begin(), axes.end(), 2);
  return bind_fold(b, {.kind = kKind}, kKind == Fold::kSum, axes);
}

template <bool kLargest>
bool bind_position_of_extreme(Binder& b) {
  // Floats count exactly so far, and the reference kernel can be stopped within a longer line.
  constexpr int64_t kLongest = 1 << 24;
  const Array& input = b.input(0);
  const int axis = normalize_axis(b.call().get_int("axis"), input.rank());
  if (!b.all_float32() || input.size() == 0 || input.shape[axis] > kLongest ||
      b.call().get_bool("select_last_index"))
    return false;
  const Ints order = input.order();
  const std::vector<bool> is_reduced = axis_mask(Ints{axis}, input.rank());
  std::vector<AxisRun> runs = axis_runs(input, order, is_reduced);
  const Place in = b.input_in_order(0, order).place;
  b.emit([in, out = reduced_output(b, order, is_reduced).place,
          extents = take_longest_run(runs)](const Frame& frame) {
    frame.threads().for_ranges(extents.lines(), extents.size / 2 + 8, [&](int64_t line, int64_t end) {
      int64_t* positions = frame.at<int64_t>(out);
      if (extents.inner == 1)
        return locate_in_rows(kLargest, frame.at(in) + line * extents.size, end - line, extents.size,
                              positions + line);
      for (int64_t count = 0; line < end; line += count) {
        count = std::min(end - line, extents.inner - line % extents.inner);
        locate_in_columns(kLargest, frame.at(in) + extents.line_start(line), extents.size, count,
                          extents.inner, positions + line);
      }
    });
  });
  return true;
}

}  // namespace

void add_reductions_steps(StepTable& table) {
  table.add<bind_reduce<Fold::kSum>>("ReduceSum");
  table.add<bind_reduce<Fold::kSum, true>>("ReduceMean");
  table.add<bind_reduce<Fold::kSquares>>("ReduceSumSquare");
  table.add<bind_reduce<Fold::kSquares, false, true>>("ReduceL2");
  table.add<bind_reduce<Fold::kLargest>>("ReduceMax");
  table.add<bind_reduce<Fold::kSmallest>>("ReduceMin");
  table.add<bind_global_fold<Fold::kSum>>("GlobalAveragePool");
  table.add<bind_global_fold<Fold::kLargest>>("GlobalMaxPool");
  table.add<bind_position_of_extreme<true>>("ArgMax");
  table.add<bind_position_of_extreme<false>>("ArgMin");
}

}  // namespace tensorgraft
