// Conv and FusedConv, channels-last. Filters that are not constant are packed at each run.

#include "cpu/conv/line_filters.h"
#include "cpu/conv/packed_filters.h"
#include "cpu/conv/passing_filters.h"
#include "cpu/conv/winograd_filters.h"
#include "ops/inference.h"

namespace tensorgraft {
namespace {

template <class Filters>
void emit_conv(Binder& b, const Filters& filters, const Activation& activation) {
  const Ints order = channels_last(b.input(0).rank());
  const Place bias = b.dense_input(2).place;
  const Place residual = b.input_in_order(3, order).place;
  filters.emit(b, conv_window(b.call(), b.input(0).shape, b.input(1).shape),
               {b.output_in_order(0, order).place, bias, residual, activation});
}

template <class Filters>
class ConvStep final : public Step {
 public:
  ConvStep(Filters filters, const Lowering& l)
      : filters_(std::move(filters)), activation_(l.fused_activation()) {}

  bool bind(Binder& b) const override {
    if (!b.all_float32()) return false;
    emit_conv(b, filters_, activation_);
    return true;
  }

 private:
  Filters filters_;
  Activation activation_;
};

class VariableConvStep final : public Step {
 public:
  explicit VariableConvStep(const Lowering& l) : activation_(l.fused_activation()) {}

  bool bind(Binder& b) const override {
    if (!b.all_float32() || b.input(1).size() == 0) return false;
    const FilterView filters = grouped_filters(b.input(1), b.call().get_int("group"));
    const Ints& shape = b.input(0).shape;
    const Window window = conv_window(b.call(), shape, b.input(1).shape);
    if (WinogradFilters::suits(filters, window, shape[0])) {
      emit_conv(b, WinogradFilters(filters, b), activation_);
    } else if (PassingFilters::suits(filters, window, shape[0], b.threads().count())) {
      emit_conv(b, PassingFilters(filters), activation_);
    } else {
      emit_conv(b, PackedFilters(filters, b), activation_);
    }
    return true;
  }

 private:
  Activation activation_;
};

std::unique_ptr<Step> lower_conv(Lowering& l) {
  const WeightPtr weight = l.constant(1);
  const std::optional<FilterView> filters = constant_filters(l, weight);
  if (!filters) return std::make_unique<VariableConvStep>(l);
  std::unique_ptr<Step> step;
  if (l.has_output(0) && WinogradFilters::suits(*filters, l)) {
    step = std::make_unique<ConvStep<WinogradFilters>>(WinogradFilters(*filters, l.store(), l.threads()), l);
  } else if (LineFilters::suits(*filters, l)) {
    step = std::make_unique<ConvStep<LineFilters>>(LineFilters(*filters, l), l);
  } else {
    step = std::make_unique<ConvStep<PackedFilters>>(PackedFilters(*filters, l.store(), l.threads()), l);
  }
  weight->release();
  l.take(1);
  return step;
}

}  // namespace

void add_conv_steps(StepTable& table) {
  table.add("Conv", lower_conv);
  table.add("FusedConv", kOwnDomain, lower_conv);
}

}  // namespace tensorgraft
