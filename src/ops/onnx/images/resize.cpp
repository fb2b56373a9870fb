// Resize and Upsample, in one pass: each output row is a blend of input rows, then resampled along itself.

#include <algorithm>
#include <cmath>

#include "core/arrays/vector_loop.h"
#include "core/threads/watch.h"
#include "ops/onnx/images/resize_geometry.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// The tensors as [planes, rows, columns, depth]. The columns are the last axis that changes; the rows are
/// the axes from the first that changes up to that one.
struct Plan {
  explicit Plan(const KernelCall& k) {
    std::vector<std::optional<Stencils>> axes = resize_stencils(k);
    const IntSpan shape = k.input().shape();
    size_t end = axes.size();
    while (end > 0 && !axes[end - 1]) --end;
    size_t first = 0;
    while (first < end && !axes[first]) ++first;
    planes = element_count(shape.first(first));
    depth = element_count(shape.subspan(end));
    rows.add(Taps{{0, 1}});
    if (end == 0) {
      columns = rows;
      return;
    }
    for (size_t axis = first; axis + 1 < end; ++axis) add_row_axis(axes[axis], shape[axis]);
    columns = std::move(*axes[end - 1]);
    input_columns = shape[end - 1];
  }

  void add_row_axis(const std::optional<Stencils>& axis, int64_t size) {
    Stencils extended;
    Taps taps;
    for (int64_t row = 0; row < rows.size(); ++row) {
      for (int64_t i = 0; i < (axis ? axis->size() : size); ++i) {
        const Tap same{i, 1};
        taps.assign(rows[row].begin(), rows[row].end());
        extend_taps(taps, axis ? (*axis)[i] : std::span(&same, 1), size);
        extended.add(taps);
      }
    }
    rows = std::move(extended);
    input_rows *= size;
  }

  int64_t input_length() const { return input_columns * depth; }
  int64_t output_length() const { return columns.size() * depth; }

  int64_t planes = 1;
  int64_t input_rows = 1;
  int64_t input_columns = 1;
  int64_t depth = 1;
  Stencils rows;
  Stencils columns;
};

/// Calls `visit(taps, plane, out)` for a range of output rows that lie within the input.
template <class T, class Visit>
void for_each_row(const Plan& plan, int64_t begin, int64_t end, const T* x, T* y, const T& outside,
                  Visit visit) {
  const T* plane = x + begin / plan.rows.size() * plan.input_rows * plan.input_length();
  int64_t row = begin % plan.rows.size();
  for (int64_t i = begin; i < end; ++i) {
    T* out = y + i * plan.output_length();
    plan.rows[row].empty() ? void(std::fill_n(out, plan.output_length(), outside))
                           : visit(plan.rows[row], plane, out);
    if (++row < plan.rows.size()) continue;
    row = 0;
    plane += plan.input_rows * plan.input_length();
  }
}

template <class T>
void copy_nearest(const KernelCall& k, const Plan& plan, const Tensor& fill, Tensor& output) {
  const T outside = *reinterpret_cast<const T*>(fill.bytes());
  const int64_t depth = plan.depth;
  const int64_t length = plan.output_length();
  Ints sources(plan.columns.size());
  for (int64_t i = 0; i < plan.columns.size(); ++i) {
    sources[i] = plan.columns[i].empty() ? -1 : plan.columns[i][0].offset * depth;
  }
  const bool is_plain_gather = depth == 1 && std::count(sources.begin(), sources.end(), -1) == 0;
  k.threads().for_ranges(plan.planes * plan.rows.size(), length, [&](int64_t begin, int64_t end) {
    const T* last_in = nullptr;
    const T* last_out = nullptr;
    const auto copy_row = [&](std::span<const Tap> taps, const T* plane, T* out) {
      const T* in = plane + taps[0].offset * plan.input_length();
      if (in == last_in) {
        std::copy_n(last_out, length, out);
        return;
      }
      last_in = in;
      last_out = out;
      if (is_plain_gather)
        return vector_loop(length, [in, out, at = sources.data()](int64_t i) { out[i] = in[at[i]]; });
      for (const int64_t at : sources)
        out = at < 0 ? std::fill_n(out, depth, outside) : std::copy_n(in + at, depth, out);
    };
    for_each_row(plan, begin, end, reinterpret_cast<const T*>(k.input().bytes()),
                 reinterpret_cast<T*>(output.bytes()), outside, copy_row);
  });
}

/// Stands in for any element of 16 bytes.
struct Wide {
  uint64_t halves[2];
};

void resize_to_nearest(KernelCall& k, const Plan& plan) {
  Tensor output = k.allocate();
  const float extrapolation = k.get_float("extrapolation_value");
  const Tensor fill = extrapolation == 0 ? Tensor::zeros(output.dtype(), {})
                                         : convert(Tensor::of<float>({}, {extrapolation}), output.dtype());
  if (output.dtype() == DType::kString) return copy_nearest<std::string>(k, plan, fill, output);
  switch (size_of(output.dtype())) {
    case 1:
      return copy_nearest<uint8_t>(k, plan, fill, output);
    case 2:
      return copy_nearest<uint16_t>(k, plan, fill, output);
    case 4:
      return copy_nearest<uint32_t>(k, plan, fill, output);
    case 8:
      return copy_nearest<uint64_t>(k, plan, fill, output);
    default:
      return copy_nearest<Wide>(k, plan, fill, output);
  }
}

/// The weighted sum of the runs of `length` elements that the taps number. There is at least one.
template <class T>
void blend_runs(std::span<const Tap> taps, const T* x, int64_t length, T* out) {
  const auto run = [&](size_t tap) { return x + taps[tap].offset * length; };
  const auto weight = [&](size_t tap) { return static_cast<T>(taps[tap].weight); };
  if (taps.size() == 1) {
    std::copy_n(run(0), length, out);
    return;
  }
  vector_loop(length, [out, a = run(0), b = run(1), u = weight(0), v = weight(1)](int64_t i) {
    out[i] = u * a[i] + v * b[i];
  });
  for (size_t tap = 2; tap < taps.size(); ++tap) {
    pace(length);
    vector_loop(length, [out, a = run(tap), u = weight(tap)](int64_t i) { out[i] += u * a[i]; });
  }
}

/// Resamples one row along its columns.
template <class T>
class RowResampler {
 public:
  RowResampler(const Plan& plan, T outside) : plan_(plan), outside_(outside) {
    pairs_.reserve(plan.columns.size());
    for (int64_t i = 0; plan.depth == 1 && i < plan.columns.size(); ++i) {
      const std::span<const Tap> taps = plan.columns[i];
      if (taps.empty() || taps.size() > 2) {
        pairs_.clear();
        break;
      }
      // A lone tap counts as two halves: a weight of 0 would turn an infinity into a NaN.
      const double share = taps.size() == 1 ? 0.5 : 1;
      pairs_.push_back({taps.front().offset, taps.back().offset, static_cast<T>(taps.front().weight * share),
                        static_cast<T>(taps.back().weight * share)});
    }
  }

  void operator()(const T* in, T* out) const {
    for (const Pair& pair : pairs_)
      *out++ = pair.left_weight * in[pair.left] + pair.right_weight * in[pair.right];
    for (int64_t i = 0; pairs_.empty() && i < plan_.columns.size(); ++i, out += plan_.depth) {
      const std::span<const Tap> taps = plan_.columns[i];
      if (taps.empty()) {
        std::fill_n(out, plan_.depth, outside_);
      } else if (plan_.depth > 1) {
        blend_runs(taps, in, plan_.depth, out);
      } else {
        T sum = 0;
        for (const Tap& tap : taps) sum += static_cast<T>(tap.weight) * in[tap.offset];
        *out = sum;
      }
    }
  }

 private:
  struct Pair {
    int64_t left, right;
    T left_weight, right_weight;
  };

  const Plan& plan_;
  T outside_;
  std::vector<Pair> pairs_;  ///< Empty unless every column has at most two taps of one element.
};

template <class T>
std::span<T> interpolate(KernelCall& k, const Plan& plan) {
  const T* x = k.input_as<T>().data();
  const std::span<T> y = k.output_as<T>();
  const T outside = k.get_float("extrapolation_value");
  const RowResampler<T> resample(plan, outside);
  const int64_t length = plan.input_length();
  k.threads().for_ranges(plan.planes * plan.rows.size(), length + 2 * plan.output_length(),
                         [&](int64_t begin, int64_t end) {
                           std::vector<T> blend(plan.input_rows > 1 ? length : 0);
                           for_each_row(plan, begin, end, x, y.data(), outside,
                                        [&](std::span<const Tap> taps, const T* plane, T* out) {
                                          if (taps.size() == 1)
                                            return resample(plane + taps[0].offset * length, out);
                                          blend_runs(taps, plane, length, blend.data());
                                          resample(blend.data(), out);
                                        });
                         });
  return y;
}

void resize(KernelCall& k) {
  if (k.allocate().size() == 0) return;
  const Plan plan(k);
  const DType dtype = k.input().dtype();
  if (resizes_to_nearest(k)) return resize_to_nearest(k, plan);
  if (!is_integer(dtype)) return with_float_type(dtype, [&]<class T>(T) { interpolate<T>(k, plan); });
  const bool is_signed = is_signed_integer(dtype);
  const double limit = std::ldexp(1.0, bits_of(dtype) - (is_signed ? 1 : 0));
  const double largest = std::floor(std::nextafter(limit, 0.0));
  for (double& value : interpolate<double>(k, plan))
    value = std::clamp(std::nearbyint(value), is_signed ? -limit : 0, largest);
}

Op resize_op(const char* type) {
  return Op(type)
      .attribute("mode", "nearest")
      .attribute("coordinate_transformation_mode", "half_pixel")
      .attribute("nearest_mode", "round_prefer_floor")
      .attribute("keep_aspect_ratio_policy", "stretch")
      .attribute("cubic_coeff_a", -0.75)
      .attribute("extrapolation_value", 0.0)
      .attribute("exclude_outside", 0)
      .attribute("antialias", 0)
      .optional("axes")
      .infer(infer_resize)
      .reference(resize);
}

}  // namespace

void add_resize(Registry& registry) {
  registry.add(resize_op("Upsample").since(7).required("scales"));
  registry.add(resize_op("Upsample").since(9).inputs(2));
  registry.add(resize_op("Resize").since(10).inputs(2));
  registry.add(resize_op("Resize").since(11).inputs(1, 4));
}

}  // namespace tensorgraft
