// Maximum, average and Lp pooling, over windows or whole channels.

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/images/window.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

void infer_pool(Inference& in) {
  in.output(0).dtype = in.type(0).dtype;
  in.output(1).dtype = DType::kInt64;
  const Dims& x = shape_of_least_rank(in, 0, 3);
  Dims shape = sliding_sizes(in, std::span(x).subspan(2), to_dims(kernel_shape(in, x.size() - 2)));
  shape.insert(shape.begin(), {x[0], x[1]});
  in.output(0).shape = shape;
  in.output(1).shape = std::move(shape);
}

void infer_global_pool(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  Dims shape = shape_of_least_rank(in, 0, 2);
  std::fill(shape.begin() + 2, shape.end(), 1);
  in.output().shape = std::move(shape);
}

/// Some neighbouring windows of one channel.
struct Piece {
  const WindowTaps& taps;
  int64_t count;
  int64_t channel_start;  ///< In the input.
  int64_t output_start;
};

void for_each_piece(const KernelCall& k, FunctionRef<void(const Piece&)> visit) {
  if (element_count(k.output_shape()) == 0) return;
  const Shape& shape = k.input().shape();
  const Window window = pool_window(k, shape);
  const int64_t in_area = element_count(window.input);
  const int64_t out_area = element_count(window.output);
  const int64_t channels = shape[0] * shape[1];
  const int64_t piece = WindowTaps::piece_size(window);
  const int64_t cost = piece * element_count(window.kernel);
  k.threads().for_ranges(divide_up(out_area, piece) * channels, cost, [&](int64_t begin, int64_t end) {
    WindowTaps taps(window);
    for (int64_t task = begin; task < end; ++task) {
      const int64_t channel = task % channels;
      const int64_t first = task / channels * piece;
      const int64_t count = std::min(piece, out_area - first);
      if (task == begin || channel == 0) taps.select(first, count);
      pace(cost);
      visit({taps, count, channel * in_area, channel * out_area + first});
    }
  });
}

/// Whether `x` takes the place of the maximum so far. A NaN does, and then stays.
template <class T>
bool beats(T x, T best) {
  return !(x <= best) && best == best;  // NOLINT(misc-redundant-expression): false for a NaN
}

int64_t to_column_major(int64_t offset, IntSpan shape) {
  int64_t result = 0;
  for (size_t axis = shape.size(); axis-- > 0; offset /= shape[axis]) {
    result = result * shape[axis] + offset % shape[axis];
  }
  return result;
}

/// The maximum of no elements.
template <class T>
T lowest_of(DType dtype) {
  if (is_float(dtype)) return -std::numeric_limits<T>::infinity();
  return is_signed_integer(dtype) ? -std::ldexp(T{1}, bits_of(dtype) - 1) : 0;
}

template <class T>
void max_pool_as(KernelCall& k) {
  const T* x = k.input_as<T>().data();
  T* y = k.output_as<T>().data();
  int64_t* indices = k.has_output(1) ? k.output_as<int64_t>(1).data() : nullptr;
  const bool column_major = k.get_bool("storage_order");
  const IntSpan spatial = IntSpan(k.input().shape()).subspan(2);
  const T lowest = lowest_of<T>(k.input().dtype());
  for_each_piece(k, [&](const Piece& piece) {
    for (int64_t i = 0; i < piece.count; ++i) {
      T best = lowest;
      int64_t where = -1;
      for (int64_t tap = 0; tap < piece.taps.taps(); ++tap) {
        const int64_t offset = piece.taps.offsets(tap)[i];
        if (offset < 0) continue;
        const T value = x[piece.channel_start + offset];
        if (where < 0 || beats(value, best)) {
          best = value;
          where = offset;
        }
      }
      y[piece.output_start + i] = best;
      if (indices == nullptr) continue;
      if (where >= 0) where = piece.channel_start + (column_major ? to_column_major(where, spatial) : where);
      indices[piece.output_start + i] = where;
    }
  });
}

void max_pool(KernelCall& k) {
  // A float holds every 8-bit integer.
  const DType dtype = k.input().dtype();
  with_float_type(dtype == DType::kInt8 || dtype == DType::kUInt8 ? DType::kFloat32 : dtype,
                  [&]<class T>(T) { max_pool_as<T>(k); });
}

/// Writes `finish(sum, inside, padding)` for each window: the sum of its terms, and its counts of taps.
template <class T, class Term, class Finish>
void sum_windows(KernelCall& k, Term term, Finish finish) {
  const T* x = k.input_as<T>().data();
  T* y = k.output_as<T>().data();
  for_each_piece(k, [&](const Piece& piece) {
    for (int64_t i = 0; i < piece.count; ++i) {
      double sum = 0;
      int64_t inside = 0;
      int64_t padding = 0;
      for (int64_t tap = 0; tap < piece.taps.taps(); ++tap) {
        const int64_t offset = piece.taps.offsets(tap)[i];
        if (offset >= 0) sum += term(x[piece.channel_start + offset]);
        inside += offset >= 0;
        padding += offset == WindowTaps::kPadding;
      }
      y[piece.output_start + i] = static_cast<T>(finish(sum, inside, padding));
    }
  });
}

void average_pool(KernelCall& k) {
  const bool count_padding = k.get_bool("count_include_pad");
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    sum_windows<T>(
        k, [](double x) { return x; },
        [=](double sum, int64_t inside, int64_t padding) {
          return inside == 0 ? 0 : sum / static_cast<double>(inside + (count_padding ? padding : 0));
        });
  });
}

double norm_order(const KernelCall& k) {
  const double p = k.version() < 2 ? k.get_float("p") : static_cast<double>(k.get_int("p"));
  if (!(p > 0)) fail(ErrorKind::kInvalidModel, "attribute 'p' must be positive but is {}", p);
  return p;
}

void lp_pool(KernelCall& k) {
  const double p = norm_order(k);
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    sum_windows<T>(
        k, [=](double x) { return std::pow(std::abs(x), p); },
        [=](double sum, int64_t, int64_t) { return std::pow(sum, 1 / p); });
  });
}

/// Writes `finish(total, area)` for each channel, where `fold` has made the total from `start`.
template <class Fold, class Finish>
void pool_channels(KernelCall& k, double start, Fold fold, Finish finish) {
  const int64_t area = element_count(IntSpan(k.input().shape()).subspan(2));
  with_float_type(k.input().dtype(), [&]<class T>(T) {
    const std::span<const T> x = k.input_as<T>();
    const std::span<T> y = k.output_as<T>();
    k.threads().for_ranges(std::ssize(y), 2 * area, [&](int64_t begin, int64_t end) {
      for (int64_t channel = begin; channel < end; ++channel) {
        double total = start;
        paced_loop(area, [&](int64_t i) { total = fold(total, x[channel * area + i]); });
        y[channel] = static_cast<T>(finish(total, static_cast<double>(area)));
      }
    });
  });
}

void global_average_pool(KernelCall& k) {
  pool_channels(
      k, 0, [](double sum, double x) { return sum + x; }, [](double sum, double area) { return sum / area; });
}

void global_max_pool(KernelCall& k) {
  pool_channels(
      k, -HUGE_VAL, [](double best, double x) { return beats(x, best) ? x : best; },
      [](double best, double) { return best; });
}

void global_lp_pool(KernelCall& k) {
  const double p = norm_order(k);
  pool_channels(
      k, 0, [=](double sum, double x) { return sum + std::pow(std::abs(x), p); },
      [=](double sum, double) { return std::pow(sum, 1 / p); });
}

Op pool(const char* type, void (*reference)(KernelCall&)) {
  return with_window_attributes(Op(type).required("kernel_shape"))
      .attribute("ceil_mode", 0)
      .infer(infer_pool)
      .reference(reference);
}

Op global_pool(const char* type, void (*reference)(KernelCall&)) {
  return Op(type).infer(infer_global_pool).reference(reference);
}

}  // namespace

void add_pooling(Registry& registry) {
  registry.add(pool("MaxPool", max_pool).outputs(1, 2).attribute("storage_order", 0));
  registry.add(pool("AveragePool", average_pool).attribute("count_include_pad", 0));
  registry.add(pool("LpPool", lp_pool).attribute("p", 2.0));
  registry.add(pool("LpPool", lp_pool).since(2).attribute("p", 2));
  registry.add(global_pool("GlobalAveragePool", global_average_pool));
  registry.add(global_pool("GlobalMaxPool", global_max_pool));
  registry.add(global_pool("GlobalLpPool", global_lp_pool).attribute("p", 2.0));
  registry.add(global_pool("GlobalLpPool", global_lp_pool).since(2).attribute("p", 2));
}

}  // namespace tensorgraft
