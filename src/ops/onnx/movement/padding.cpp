// Operators that keep part of a tensor and fill the rest: Pad, CenterCropPad and Trilu.

#include <algorithm>

#include "core/threads/watch.h"
#include "ops/input_checks.h"
#include "ops/kernel.h"
#include "ops/onnx/movement/axes.h"
#include "ops/onnx/movement/element_moves.h"
#include "ops/registry.h"
#include "ops/size_operands.h"

namespace tensorgraft {
namespace {

enum class PadMode { kConstant, kReflect, kEdge, kWrap };

/// Where one axis of the output comes from. Negative pads crop first, and padding then extends what is left.
struct PaddedAxis {
  static constexpr int64_t kFill = -1;

  PaddedAxis(int64_t size, int64_t pad_before, int64_t pad_after, int64_t padded_size)
      : first(std::max<int64_t>(-pad_before, 0)),
        kept(std::max<int64_t>(size - first + std::min<int64_t>(pad_after, 0), 0)),
        before(std::clamp<int64_t>(pad_before, 0, padded_size)) {}

  /// The input's index for one of the output's, or kFill.
  int64_t source(int64_t index, PadMode mode) const {
    index -= before;
    if (index >= 0 && index < kept) return first + index;
    if (mode == PadMode::kConstant) return kFill;
    if (mode == PadMode::kEdge || kept == 1) return first + std::clamp<int64_t>(index, 0, kept - 1);
    const int64_t period = mode == PadMode::kWrap ? kept : 2 * (kept - 1);
    index = (index % period + period) % period;
    return first + (index < kept ? index : period - index);
  }

  int64_t first;   ///< The first index of the input that is kept.
  int64_t kept;    ///< How many are kept.
  int64_t before;  ///< Where they start in the output.
};

/// Writes the output row by row. A row spans the last padded axis and all the axes after it.
class Padder {
 public:
  /// `pads` has each axis's pad before, and then each axis's pad after.
  Padder(const Tensor& input, IntSpan pads, PadMode mode, Tensor output)
      : input_(input), output_(std::move(output)), mode_(mode), strides_(dense_strides(input.shape())) {
    const int rank = input.rank();
    int padded = rank;
    while (padded > 1 && pads[padded - 1] == 0 && pads[rank + padded - 1] == 0) --padded;
    for (int axis = 0; axis < padded; ++axis) {
      axes_.emplace_back(input.shape()[axis], pads[axis], pads[rank + axis], output_.shape()[axis]);
      if (axes_.back().kept == 0 && mode != PadMode::kConstant) {
        fail("cannot pad axis {} of {} with its own elements, as it keeps none", axis, describe(input));
      }
    }
  }

  void run(const Tensor& fill, const Threads& threads) {
    const int64_t row_size = element_count(IntSpan(output_.shape()).subspan(axes_.size() - 1));
    with_movable_type(input_.dtype(), [&]<class T>(const T&) {
      threads.for_ranges(output_.size() / row_size, row_size + 16, [&](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          T* out = reinterpret_cast<T*>(output_.bytes()) + row * row_size;
          const int64_t offset = source_offset(row);
          if (offset == PaddedAxis::kFill || axes_.back().kept == 0) {
            fill_elements(fill.dtype(), fill.bytes(), reinterpret_cast<std::byte*>(out), row_size);
          } else {
            write_row(reinterpret_cast<const T*>(input_.bytes()) + offset,
                      *reinterpret_cast<const T*>(fill.bytes()), out);
          }
        }
      });
    });
  }

 private:
  int64_t source_offset(int64_t row) const {
    int64_t offset = 0;
    for (size_t axis = axes_.size() - 1; axis-- > 0; row /= output_.shape()[axis]) {
      const int64_t source = axes_[axis].source(row % output_.shape()[axis], mode_);
      if (source == PaddedAxis::kFill) return source;
      offset += source * strides_[axis];
    }
    return offset;
  }

  template <class T>
  void write_row(const T* in, const T fill, T* out) const {
    const PaddedAxis axis = axes_.back();
    const int64_t block = strides_[axes_.size() - 1];
    const auto write_margin = [&](int64_t begin, int64_t end) {
      if (mode_ == PadMode::kConstant) {
        return in_paced_ranges((end - begin) * block,
                               [&, margin = out + begin * block](int64_t from, int64_t to) {
                                 std::fill(margin + from, margin + to, fill);
                               });
      }
      for (int64_t i = begin; i < end; ++i) {
        pace(block + 8);
        std::copy_n(in + axis.source(i, mode_) * block, block, out + i * block);
      }
    };
    write_margin(0, axis.before);
    in_paced_ranges(axis.kept * block, [&](int64_t from, int64_t to) {
      std::copy_n(in + axis.first * block + from, to - from, out + axis.before * block + from);
    });
    write_margin(axis.before + axis.kept, output_.shape()[axes_.size() - 1]);
  }

  const Tensor& input_;
  Tensor output_;
  PadMode mode_;
  Ints strides_;
  std::vector<PaddedAxis> axes_;
};

void write_padded(KernelCall& k, IntSpan pads, PadMode mode, const Tensor& fill) {
  if (std::all_of(pads.begin(), pads.end(), [](int64_t pad) { return pad == 0; }))
    return k.set_output(0, k.input());
  const Tensor output = k.allocate();
  if (output.size() > 0) Padder(k.input(), pads, mode, output).run(fill, k.threads());
}

/// The pads of every axis, given those of `axes`.
template <class T>
std::vector<T> pads_of_all_axes(const std::vector<T>& given, const Ints& axes, int rank) {
  if (given.size() != 2 * axes.size())
    fail("{} axes need {} pads but got {}", axes.size(), 2 * axes.size(), to_string(given));
  std::vector<T> pads(2 * rank);
  const std::vector<int> distinct = distinct_axes(axes, rank);
  for (size_t i = 0; i < axes.size(); ++i) {
    pads[distinct[i]] = given[i];
    pads[rank + distinct[i]] = given[axes.size() + i];
  }
  return pads;
}

void infer_pad(Inference& in) {
  keep_type_and_rank(in);
  Dims shape = in.shape(0);
  const int rank = in.rank(0);
  const Dims given = list_operand(in, "pads", 1, 11).value();
  const Dims axes = in.has_input(3) ? in.dims(3) : to_dims(first_axes(rank));
  if (!all_constant(axes)) return in.set_output(0, in.type(0).dtype, unknown_dims(rank));
  const Dims pads = pads_of_all_axes(given, to_ints(axes), rank);
  for (const Dim& pad : pads) {
    constexpr int64_t kLargestPad = int64_t{1} << 56;
    if (pad.is_constant() && (pad.value() > kLargestPad || pad.value() < -kLargestPad))
      fail("the pad {} is out of range", pad.value());
  }
  for (int axis = 0; axis < rank; ++axis) {
    shape[axis] = requested_size(shape[axis] + pads[axis] + pads[rank + axis], "a size after padding");
  }
  in.output().shape = std::move(shape);
  if (in.has_input(2) && product(in.shape(2)) != 0) expect_one_element(in, 2);
}

Tensor pad_value(const KernelCall& k) {
  const DType dtype = k.input().dtype();
  if (k.has_input(2) && k.input(2).size() > 0) return convert(k.input(2), dtype);
  if (k.version() < 11 && k.has("value"))
    return convert(Tensor::of<float>({}, {k.get_float("value")}), dtype);
  return Tensor::zeros(dtype, {});
}

void run_pad(KernelCall& k) {
  const int rank = k.input().rank();
  const Ints given = k.version() < 11 ? k.get_ints("pads") : to_vector<int64_t>(k.input(1));
  const Ints axes = k.has_input(3) ? to_vector<int64_t>(k.input(3)) : first_axes(rank);
  const auto mode =
      static_cast<PadMode>(choice_attribute(k, "mode", {"constant", "reflect", "edge", "wrap"}));
  write_padded(k, pads_of_all_axes(given, axes, rank), mode, pad_value(k));
}

void infer_center_crop_pad(Inference& in) {
  keep_type_and_rank(in);
  Dims shape = in.shape(0);
  const Dims sizes = in.dims(1);
  const std::vector<int> axes =
      distinct_axes(in.has("axes") ? in.get_ints("axes") : first_axes(shape.size()), in.rank(0));
  if (sizes.size() != axes.size())
    fail("{} axes need as many sizes but got {}", axes.size(), to_string(sizes));
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = requested_size(sizes[i], "a size");
  in.output().shape = std::move(shape);
}

void run_center_crop_pad(KernelCall& k) {
  const Shape target = k.output_shape();
  Ints pads(2 * target.size());
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const int64_t growth = target[axis] - k.input().shape()[axis];
    pads[axis] = growth / 2;
    pads[target.size() + axis] = growth - pads[axis];
  }
  write_padded(k, pads, PadMode::kConstant, Tensor::zeros(k.input().dtype(), {}));
}

void infer_trilu(Inference& in) {
  same_as_input(in);
  if (in.has_input(1)) {
    expect_integers(in, 1, "k");
    expect_one_element(in, 1);
  }
  shape_of_least_rank(in, 0, 2);
}

void run_trilu(KernelCall& k) {
  Tensor output = k.allocate();
  if (output.size() == 0) return;
  const int64_t rows = output.shape()[output.rank() - 2];
  const int64_t columns = output.shape().back();
  const bool upper = k.get_bool("upper");
  const int64_t diagonal = std::clamp(k.has_input(1) ? k.input_as<int64_t>(1)[0] : 0, -rows, columns);
  with_movable_type(output.dtype(), [&]<class T>(const T&) {
    k.threads().for_ranges(output.size() / columns, columns, [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; ++row) {
        const T* in = reinterpret_cast<const T*>(k.input().bytes()) + row * columns;
        T* out = reinterpret_cast<T*>(output.bytes()) + row * columns;
        const int64_t edge = std::clamp<int64_t>(row % rows + diagonal + (upper ? 0 : 1), 0, columns);
        const int64_t first = upper ? edge : 0;
        const int64_t last = upper ? columns : edge;
        std::fill(out, out + first, T{});
        std::copy(in + first, in + last, out + first);
        std::fill(out + last, out + columns, T{});
      }
    });
  });
}

}  // namespace

void add_padding(Registry& registry) {
  const Op pad =
      Op("Pad").attribute("mode", "constant").traits(kMovement).infer(infer_pad).reference(run_pad);
  registry.add(Op(pad).since(2).required("pads").attribute("value", 0.0));
  registry.add(Op(pad).since(11).inputs(2, 3));
  registry.add(Op(pad).since(18).inputs(2, 4));
  registry.add(Op("CenterCropPad")
                   .since(18)
                   .inputs(2)
                   .optional("axes")
                   .traits(kMovement)
                   .infer(infer_center_crop_pad)
                   .reference(run_center_crop_pad));
  registry.add(Op("Trilu")
                   .since(14)
                   .inputs(1, 2)
                   .attribute("upper", 1)
                   .traits(kMovement)
                   .infer(infer_trilu)
                   .reference(run_trilu));
}

}  // namespace tensorgraft
