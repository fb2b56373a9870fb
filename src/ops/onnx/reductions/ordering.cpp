// Operators that compare elements with each other: ArgMax, ArgMin, TopK and Unique.

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/registry.h"
#include "ops/size_operands.h"

namespace tensorgraft {
namespace {

void infer_arg_extreme(Inference& in) {
  in.output().dtype = DType::kInt64;
  Dims shape = in.shape(0);
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  shape[axis] = 1;
  if (!in.get_bool("keepdims")) shape.erase(shape.begin() + axis);
  in.output().shape = std::move(shape);
}

/// The step at which the first extreme lies. A NaN counts as one, as in NumPy.
template <bool kLargest, class T>
int64_t first_extreme(const T* in, int64_t size, int64_t stride) {
  T best = *in;
  int64_t best_step = 0;
  for (int64_t step = 1; step < size && !std::isnan(best); ++step) {
    if (step % kPace == 0) pace(kPace);
    const T x = in[step * stride];
    if (kLargest ? x <= best : x >= best) continue;
    best = x;
    best_step = step;
  }
  return best_step;
}

template <bool kLargest>
void run_arg_extreme(KernelCall& k) {
  const int axis = normalize_axis(k.get_int("axis"), k.input().rank());
  const AxisExtents extents = extents_around(k.input().shape(), axis);
  if (extents.size == 0 && extents.lines() > 0)
    fail("axis {} of {} is empty and so has no extreme", axis, describe(k.input()));
  const bool backwards = k.get_bool("select_last_index");
  const int64_t last = extents.size - 1;
  int64_t* out = k.output_as<int64_t>().data();
  with_number_type(k.input().dtype(), [&]<class T>(T) {
    const T* in = k.input_as<T>().data();
    k.threads().for_ranges(extents.lines(), 2 * extents.size, [&](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const T* start = in + extents.line_start(line) + (backwards ? last * extents.inner : 0);
        const int64_t step =
            first_extreme<kLargest>(start, extents.size, backwards ? -extents.inner : extents.inner);
        out[line] = backwards ? last - step : step;
      }
    });
  });
}

/// An integer that sorts as `x` does, with both zeros equal and NaN above all.
template <class T>
uint64_t sort_key(T x) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(x) ^ (std::is_signed_v<T> ? kSign : 0);
  const auto bits = std::bit_cast<uint64_t>(static_cast<double>(x) + 0.0);
  return std::isnan(x) ? UINT64_MAX : bits ^ ((0 - (bits >> 63)) | kSign);
}

/// A key and its index. Pairs sort by key and then by index, which is how ties are broken.
using Keyed = std::pair<uint64_t, int64_t>;

/// Whether a sort takes so long that it must be one that can be stopped, which is a quarter slower.
bool is_long(const std::vector<Keyed>& entries) { return entries.size() > 2 * kPace; }

/// Keeps the first `count` in sorted order, with the last of them at the back.
void keep_lowest(std::vector<Keyed>& entries, int64_t count) {
  const auto last = entries.begin() + count - 1;
  is_long(entries) ? std::nth_element(entries.begin(), last, entries.end(), paced())
                   : std::nth_element(entries.begin(), last, entries.end());
  entries.resize(count);
}

/// Finds the `count` lowest of `key ^ flip` in one pass. Candidates pile up and are thinned now and then,
/// after which most elements fail one comparison with the worst that was kept.
template <class T>
void select_lowest(const T* in, int64_t size, int64_t stride, uint64_t flip, int64_t count,
                   std::vector<Keyed>& best) {
  const auto room = static_cast<size_t>(2 * count + 16);
  std::optional<T> worst;
  best.clear();
  best.reserve(std::min<size_t>(room, size));
  in_paced_ranges(size, [&](int64_t i, int64_t end) {
    for (; i < end; ++i) {
      // Beside a NaN neither comparison holds, and the keys decide.
      if (worst && flip != 0) {
        for (const T bound = *worst; i < end && in[i * stride] <= bound;) ++i;
      } else if (worst) {
        for (const T bound = *worst; i < end && in[i * stride] >= bound;) ++i;
      }
      if (i == end) break;
      best.emplace_back(sort_key(in[i * stride]) ^ flip, i);
      if (best.size() < room) continue;
      keep_lowest(best, count);
      worst = in[best.back().second * stride];
    }
  });
  keep_lowest(best, count);
  is_long(best) ? std::sort(best.begin(), best.end(), paced()) : std::sort(best.begin(), best.end());
}

Dim top_count(const Inference& in) {
  if (in.version() < 10) return in.get_int("k");
  expect_one_element(in, 1);
  return in.type(1).is_static() ? in.dims(1).at(0) : Dim::unknown();
}

void infer_top_k(Inference& in) {
  in.output(0).dtype = in.type(0).dtype;
  in.output(1).dtype = DType::kInt64;
  Dims shape = in.shape(0);
  const int axis = normalize_axis(in.get_int("axis"), in.rank(0));
  const Dim count = requested_size(top_count(in), "k");
  if ((count - shape[axis] - 1).is_non_negative()) {
    fail("cannot take {} elements from axis {} of {}", count.text(), axis, in.describe(0));
  }
  shape[axis] = count;
  in.output(0).shape = shape;
  in.output(1).shape = std::move(shape);
}

void run_top_k(KernelCall& k) {
  const Tensor values = k.allocate(0);
  int64_t* indices = k.output_as<int64_t>(1).data();
  if (values.size() == 0) return;
  const int axis = normalize_axis(k.get_int("axis"), values.rank());
  const AxisExtents from = extents_around(k.input().shape(), axis);
  const AxisExtents to = extents_around(values.shape(), axis);
  const uint64_t flip = k.get_bool("largest") ? UINT64_MAX : 0;
  Ints sources = paced_vector<int64_t>(values.size());
  with_number_type(values.dtype(), [&]<class T>(T) {
    const T* in = k.input_as<T>().data();
    k.threads().for_ranges(from.lines(), 4 * from.size + 32 * to.size, [&](int64_t begin, int64_t end) {
      std::vector<Keyed> best;
      for (int64_t line = begin; line < end; ++line) {
        const int64_t source = from.line_start(line);
        const int64_t target = to.line_start(line);
        select_lowest(in + source, from.size, from.inner, flip, to.size, best);
        paced_loop(to.size, [&](int64_t i) {
          indices[target + i * to.inner] = best[i].second;
          sources[target + i * to.inner] = source + best[i].second * from.inner;
        });
      }
    });
  });
  take_blocks(k.input(), 1, sources, 1, values, k.threads());
}

void infer_unique(Inference& in) {
  const Dim count = Dim::unknown();
  in.output(0).dtype = in.type(0).dtype;
  in.set_output(1, DType::kInt64, {count});
  in.set_output(2, DType::kInt64, {Dim::unknown()});
  in.set_output(3, DType::kInt64, {count});
  Dims shape = in.has("axis") ? in.shape(0) : Dims{in.type(0).shape ? product(in.shape(0)) : Dim::unknown()};
  const int axis = in.has("axis") ? normalize_axis(in.get_int("axis"), in.rank(0)) : 0;
  in.output(2).shape = Dims{std::exchange(shape[axis], count)};
  in.output(0).shape = std::move(shape);
}

/// Integers that sort as the elements do: one for each, or two for a complex number.
std::vector<uint64_t> sort_keys(const Tensor& data) {
  const DType dtype = data.dtype();
  if (dtype == DType::kComplex64 || dtype == DType::kComplex128) {
    return sort_keys(Tensor::borrow(dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64,
                                    {2 * data.size()}, data.bytes()));
  }
  std::vector<uint64_t> keys = paced_vector<uint64_t>(data.size());
  if (dtype != DType::kString) {
    with_number_type(dtype, [&]<class T>(T) {
      const Tensor wide = convert(data, dtype_of<T>());
      paced_loop(data.size(), [&, x = wide.data<T>()](int64_t i) { keys[i] = sort_key(x[i]); });
    });
    return keys;
  }
  const std::span<const std::string> texts = data.data<std::string>();
  std::vector<std::string_view> sorted(texts.begin(), texts.end());
  std::sort(sorted.begin(), sorted.end(), paced());
  for (size_t i = 0; i < texts.size(); ++i)
    keys[i] = std::lower_bound(sorted.begin(), sorted.end(), texts[i], paced()) - sorted.begin();
  return keys;
}

/// Orders the slices across the middle axis by their elements, in row-major order.
std::strong_ordering compare_slices(const std::vector<uint64_t>& keys, const AxisExtents& extents, int64_t a,
                                    int64_t b) {
  for (size_t plane = 0; plane < keys.size(); plane += extents.size * extents.inner) {
    pace(4 * extents.inner);
    for (int64_t i = 0; i < extents.inner; ++i) {
      const auto order = keys[plane + a * extents.inner + i] <=> keys[plane + b * extents.inner + i];
      if (order != 0) return order;
    }
  }
  return std::strong_ordering::equal;
}

/// For each slice across the middle axis, the first that equals it; and those firsts, by rising value.
std::pair<Ints, Ints> group_equal_slices(const Tensor& data, AxisExtents extents) {
  const std::vector<uint64_t> keys = sort_keys(data);
  if (std::ssize(keys) != data.size()) extents.inner *= 2;
  Ints order = paced_vector<int64_t>(extents.size);
  paced_loop(extents.size, [&](int64_t i) { order[i] = i; });
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return compare_slices(keys, extents, a, b) < 0; });
  Ints first_equal = paced_vector<int64_t>(extents.size);
  Ints firsts;
  for (const int64_t slice : order) {
    if (firsts.empty() || compare_slices(keys, extents, firsts.back(), slice) != 0) firsts.push_back(slice);
    first_equal[slice] = firsts.back();
  }
  return {std::move(first_equal), std::move(firsts)};
}

void run_unique(KernelCall& k) {
  const Tensor& data = k.input();
  Shape shape = k.has("axis") ? data.shape() : Shape{data.size()};
  const int axis = k.has("axis") ? normalize_axis(k.get_int("axis"), data.rank()) : 0;
  const AxisExtents extents = extents_around(shape, axis);
  auto [inverse, firsts] = group_equal_slices(data, extents);
  if (!k.get_bool("sorted")) std::sort(firsts.begin(), firsts.end(), paced());
  Ints group_of_first = paced_vector<int64_t>(extents.size);
  paced_loop(std::ssize(firsts),
             [&, &firsts = firsts](int64_t group) { group_of_first[firsts[group]] = group; });
  Ints counts(firsts.size());
  for (int64_t& entry : inverse) {
    pace(8);
    entry = group_of_first[entry];
    ++counts[entry];
  }
  shape[axis] = std::ssize(firsts);
  take_blocks(data, extents.outer, firsts, extents.inner, k.allocate(0, data.dtype(), shape), k.threads());
  k.set_output(1, Tensor::of({shape[axis]}, firsts));
  k.set_output(2, Tensor::of({extents.size}, inverse));
  k.set_output(3, Tensor::of({shape[axis]}, counts));
}

Op arg_extreme_op(std::string_view type, void (*reference)(KernelCall&)) {
  return Op(type)
      .attribute("axis", 0)
      .attribute("keepdims", 1)
      .attribute("select_last_index", 0)
      .infer(infer_arg_extreme)
      .reference(reference);
}

}  // namespace

void add_ordering(Registry& registry) {
  registry.add(arg_extreme_op("ArgMax", run_arg_extreme<true>));
  registry.add(arg_extreme_op("ArgMin", run_arg_extreme<false>));
  const Op top_k = Op("TopK")
                       .outputs(2)
                       .attribute("axis", -1)
                       .attribute("largest", 1)
                       .attribute("sorted", 1)
                       .infer(infer_top_k)
                       .reference(run_top_k);
  registry.add(Op(top_k).required("k"));
  registry.add(Op(top_k).since(10).inputs(2));
  registry.add(Op("Unique")
                   .since(11)
                   .outputs(1, 4)
                   .optional("axis")
                   .attribute("sorted", 1)
                   .infer(infer_unique)
                   .reference(run_unique));
}

}  // namespace tensorgraft
