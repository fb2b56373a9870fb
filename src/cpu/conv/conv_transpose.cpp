// ConvTranspose, channels-last, alone or with the activation that follows it.

#include <algorithm>
#include <numeric>

#include "core/arrays/strided_copy.h"
#include "cpu/conv/spread_filters.h"
#include "cpu/fusions.h"
#include "ops/fused/fused_activation.h"
#include "ops/fused/group.h"
#include "ops/inference.h"
#include "ops/kernel.h"
#include "rewrite/operands.h"

namespace tensorgraft {
namespace {

class SpreadStep final : public Step {
 public:
  SpreadStep(const Lowering& l, const Activation& activation) : filters_(l), activation_(activation) {}

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    filters_.emit(b, activation_);
    return true;
  }

 private:
  SpreadFilters filters_;
  Activation activation_;
};

/// The output positions of a transposed convolution fall into phases, by their remainders modulo the
/// strides. Each phase is reached by its own few taps, and is an ordinary convolution with those.
class Phases {
 public:
  /// Whether the steps along each axis are valid, and make few enough phases.
  static bool suit(size_t axes, const Ints& strides, const Ints& dilations) {
    constexpr int64_t kMostPhases = 1024;
    const auto is_sane = [&](const Ints& values) {
      return values.size() == axes &&
             std::all_of(values.begin(), values.end(), [](int64_t v) { return v >= 1 && v <= kMostPhases; });
    };
    return axes <= 3 && is_sane(strides) && is_sane(dilations) && element_count(strides) <= kMostPhases;
  }

  Phases(FilterView filters, const Ints& strides, const Ints& dilations,
         FunctionRef<PackedFilters(const FilterView&)> pack) {
    // A transposed convolution's weight has the inputs ahead of the outputs.
    std::swap(filters.shape[1], filters.shape[2]);
    std::swap(filters.strides[1], filters.strides[2]);
    const size_t axes = strides.size();
    for (int64_t index = 0; index < element_count(strides); ++index) {
      Phase& phase = phases_.emplace_back();
      FilterView part = filters;
      int64_t rest = index;
      for (size_t axis = 0; axis < axes; rest /= strides[axis++]) {
        const int64_t remainder = rest % strides[axis];
        const int64_t kernel = filters.shape[3 + axis];
        const int64_t tap_step = strides[axis] / std::gcd(strides[axis], dilations[axis]);
        int64_t first = 0;
        while (first < kernel && first * dilations[axis] % strides[axis] != remainder) ++first;
        phase.remainders.push_back(remainder);
        phase.first_taps.push_back(first);
        phase.kernel.push_back(part.shape[3 + axis] = divide_up(kernel - first, tap_step));
        part.advance(first * part.strides[3 + axis]);
        part.strides[3 + axis] *= tap_step;
      }
      if (element_count(phase.kernel) > 0) phase.filters = pack(part);
    }
  }

  /// Returns the output.
  Array emit(Binder& b) const {
    const Window whole = conv_transpose_window(b.call(), b.input(0).shape, b.input(1).shape);
    const Ints order = channels_last(b.input(0).rank());
    const Place bias = b.dense_input(2).place;
    const Array y = b.output_in_order(0, order);
    Ints largest = y.shape;
    for (size_t axis = 2; axis < largest.size(); ++axis)
      largest[axis] = divide_up(largest[axis], whole.strides[axis - 2]);
    const Place scratch = b.scratch(element_count(largest) * sizeof(float));
    for (const Phase& phase : phases_) {
      Array target = y;
      Window window = phase_window(whole, phase, target);
      if (target.size() == 0) continue;
      if (phase.filters) {
        phase.filters->emit(b, std::move(window), {scratch, bias});
        b.copy({{y.dtype, target.shape, strides_in_order(target.shape, order)}, scratch}, target);
        continue;
      }
      Ints strides(y.rank(), 0);
      strides[1] = bias.buffer < 0 ? 0 : 1;
      b.emit([scratch](const Frame& frame) { *frame.at(scratch) = 0; });
      b.copy({{y.dtype, target.shape, strides}, bias.buffer < 0 ? scratch : bias}, target);
    }
    return y;
  }

 private:
  struct Phase {
    Ints remainders;
    Ints first_taps;
    Ints kernel;
    std::optional<PackedFilters> filters;  ///< None if no tap reaches the phase.
  };

  /// The phase's convolution. Narrows `target` from the whole output to the phase's positions.
  static Window phase_window(const Window& whole, const Phase& phase, Array& target) {
    Window window = whole;
    window.kernel = phase.kernel;
    for (size_t axis = 0; axis < whole.kernel.size(); ++axis) {
      const int64_t stride = whole.strides[axis];
      const int64_t dilation = whole.dilations[axis];
      const int64_t first = ((phase.remainders[axis] - whole.pads_begin[axis]) % stride + stride) % stride;
      window.output[axis] = divide_up(whole.output[axis] - first, stride);
      window.strides[axis] = 1;
      window.dilations[axis] = -dilation / std::gcd(stride, dilation);
      window.pads_begin[axis] = (phase.first_taps[axis] * dilation - first - whole.pads_begin[axis]) / stride;
      target.shape[2 + axis] = window.output[axis];
      target.place.offset += first * target.strides[2 + axis] * static_cast<int64_t>(sizeof(float));
      target.strides[2 + axis] *= stride;
    }
    return window;
  }

  std::vector<Phase> phases_;
};

class ConvTransposeStep final : public Step {
 public:
  explicit ConvTransposeStep(Phases phases) : phases_(std::move(phases)) {}

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    phases_.emit(b);
    return true;
  }

 private:
  Phases phases_;
};

/// Lets the reference kernel write `y` again, in a run whose filters are not finite: a phase multiplies zeros
/// where no input reaches.
void emit_rerun_unless_finite(Binder& b, const Array& y) {
  const std::vector<Array> inputs = {b.input(0), b.dense_input(1), b.input(2)};
  b.emit([call = Call(b.call()), inputs, y](const Frame& frame) {
    if (are_finite(frame.at(inputs[1].place), inputs[1].size())) return;
    std::vector<Datum> operands(call.input_count());
    for (size_t i = 0; i < operands.size(); ++i) {
      if (!call.has_input(i)) continue;
      Tensor dense(inputs[i].dtype, inputs[i].shape);
      StridedCopy(dense.dtype(), dense.shape(), inputs[i].strides, dense_strides(dense.shape()))(
          frame.at<std::byte>(inputs[i].place), dense.bytes());
      operands[i] = dense;
    }
    const Tensor result = evaluate(call.node(), operands, frame.evaluator())[0].tensor();
    StridedCopy(y.dtype, y.shape, dense_strides(y.shape), y.strides)(result.bytes(),
                                                                     frame.at<std::byte>(y.place));
  });
}

bool bind_variable_conv_transpose(Binder& b) {
  if (!b.all_float32() || b.input(1).size() == 0) return false;
  const Window window = conv_transpose_window(b.call(), b.input(0).shape, b.input(1).shape);
  if (!Phases::suit(window.kernel.size(), window.strides, window.dilations)) return false;
  const auto pack = [&](const FilterView& part) { return PackedFilters(part, b); };
  const Phases phases(grouped_filters(b.input(1), b.call().get_int("group")), window.strides,
                      window.dilations, pack);
  emit_rerun_unless_finite(b, phases.emit(b));
  return true;
}

std::unique_ptr<Step> lower_conv_transpose(Lowering& l) {
  if (SpreadFilters::suits(l.node())) {
    l.take(1);
    return std::make_unique<SpreadStep>(l, Activation());
  }
  const WeightPtr weight = l.constant(1);
  const std::optional<FilterView> filters = constant_filters(l, weight);
  if (!filters) return nullptr;
  const size_t axes = filters->shape.size() - 3;
  const Ints strides = l.has("strides") ? l.get_ints("strides") : Ints(axes, 1);
  const Ints dilations = l.has("dilations") ? l.get_ints("dilations") : Ints(axes, 1);
  if (!Phases::suit(axes, strides, dilations) ||
      !are_finite(weight->tensor().data<float>().data(), weight->size()))
    return nullptr;
  const auto pack = [&](const FilterView& part) { return PackedFilters(part, l.store(), l.threads()); };
  auto step = std::make_unique<ConvTransposeStep>(Phases(*filters, strides, dilations, pack));
  weight->release();
  l.take(1);
  return step;
}

std::optional<Activation> activation_unless_malformed(const Node& node) {
  try {
    return node.output() != nullptr ? activation_of(node) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

void find_activated_transpose(Joining& j) {
  Node& root = j.root();
  if (!SpreadFilters::suits(root)) return;
  const auto& uses = root.output()->uses();
  for (const Use& use : uses) {
    if (use.index != 0 || !activation_unless_malformed(*use.node) || !j.may_join(*use.node)) continue;
    if (uses.size() > 1) {
      j.match.refuse(describe_other_use(*root.output(), uses[&use == &uses[0] ? 1 : 0]));
      return;
    }
    j.members = {&root, use.node};
    j.inputs = root.inputs();
  }
}

std::unique_ptr<Step> lower_activated_transpose(Lowering& lowering) {
  const std::vector<Node*> members = members_of(lowering.node());
  lowering.take(1);
  return std::make_unique<SpreadStep>(lowering.of_member(*members[0]),
                                      activation_of(*members[1]).value_or(Activation()));
}

void add_conv_transpose_steps(StepTable& table) {
  table.add("ConvTranspose", lower_conv_transpose);
  table.add<bind_variable_conv_transpose>("ConvTranspose");
}

}  // namespace tensorgraft
