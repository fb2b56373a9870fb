#pragma once

#include <optional>

#include "cpu/lowering.h"
#include "kernels/conv/window_math.h"
#include "ops/onnx/images/window.h"

namespace tensorgraft {

/// Float32 filters of shape [groups, outputs, inputs, taps...], with any strides. They may be unaligned.
struct FilterView {
  const std::byte* data;  ///< Null if the filters are not constant, and lie at `place`.
  Ints shape;
  Ints strides;
  Place place;

  /// The view in a run.
  FilterView at(const Frame& frame) const { return {frame.at<std::byte>(place), shape, strides}; }
  /// Moves its start on by so many floats.
  void advance(int64_t floats);
};

/// A convolution's weight with its first axis split into groups, which must divide it.
FilterView grouped_filters(const Weight& weight, int64_t groups);
FilterView grouped_filters(const Array& weight, int64_t groups);
/// The same for a node's weight; nothing if that is not constant, or the node is malformed.
std::optional<FilterView> constant_filters(const Lowering& l, const WeightPtr& weight);

/// Whether a kernel may leave out the padding, or add some: zero times an infinity is NaN.
bool are_finite(const float* filters, int64_t count);

/// Floats that were packed at lowering, or that an earlier task of each run packs.
struct PackedFloats {
  const float* constant = nullptr;
  Place place;

  const float* at(const Frame& frame) const { return constant != nullptr ? constant : frame.at(place); }
};

/// Where the filters of a group lie: in panels of [taps, inputs / fold, width, fold] that are padded with
/// zeros.
struct PanelLayout {
  int64_t width;
  int64_t fold;
  int64_t tap_stride;
  int64_t panel_stride;
};

void pack_filter_panels(const FilterView& filters, const PanelLayout& layout, float* to,
                        const Threads& threads);

/// A convolution's filters, packed for channels-last images. It is a small handle, which tasks copy.
class PackedFilters {
 public:
  /// Where the result goes and what is done to it. The residual lies as the output does.
  struct Output {
    Place place;
    Place bias;
    Place residual;
    Activation activation;
  };

  /// How the floats lie, and so which kernels can read them.
  enum class Form {
    kDepthwise,    ///< [taps, channels]
    kSmallGroups,  ///< [taps, inputs, groups, outputs]
    kDots,         ///< [outputs, taps, inputs]
    kFolded,       ///< For each group, the right operand of a `ThinProduct`.
    kPanels,       ///< For each group, a matrix of [taps * inputs, outputs] in panels.
  };

  static Form form_of(IntSpan shape);
  /// The better of the two forms that `multiply` takes.
  static Form product_form(IntSpan shape);

  /// They take the form that suits their shape, unless one is given.
  PackedFilters(const FilterView& filters, WeightStore& store, const Threads& threads,
                std::optional<Form> form = std::nullopt);
  /// Emits the packing of filters that are not constant.
  PackedFilters(const FilterView& filters, Binder& binder, std::optional<Form> form = std::nullopt);

  /// Emits the convolution of the binder's first input. The output is dense and channels-last.
  void emit(Binder& binder, Window window, const Output& output) const;

  /// Applies pointwise filters of one group, folded or in panels, to dense pixels. They lie at `floats`.
  void multiply(const float* floats, const float* in, int64_t pixels, float* out, const Epilogue& epilogue,
                const Threads& threads) const;

  /// Applies one group's filters, folded or in panels, to windows whose pixels each start `offset` floats in.
  /// The filters lie at `floats`, and have as many taps as the windows.
  void multiply(const float* floats, const WindowRows& rows, int64_t offset, const Epilogue& epilogue) const;

  /// The products that `emit` would do, over those of whole windows.
  double share_of_products(const Window& window) const;
  Epilogue epilogue_of(const Output& output, const Frame& frame) const;

  /// A multiple of this many pixels leaves no tile of a pointwise product part empty.
  int64_t row_step() const;
  int64_t width() const { return width_; }
  Form form() const { return form_; }
  const PackedFloats& floats() const { return floats_; }

 private:
  PackedFilters(IntSpan shape, std::optional<Form> form);

  int64_t group_floats() const { return depth_ * round_up(outputs_, width_); }
  size_t bytes() const;
  void pack(const FilterView& filters, float* to, const Threads& threads) const;
  PackedMatrix matrix(const Frame& frame, int64_t group) const;
  bool may_skip_padding() const;
  void convolve_windows(const WindowRows& rows, const float* floats, const Epilogue& epilogue,
                        int64_t first_group, int64_t end_group) const;
  void emit_windows(Binder& binder, Window window, const Output& output) const;
  void emit_depthwise(Binder& binder, Window window, const Output& output) const;
  void emit_clipped(Binder& binder, Window window, const Output& output) const;
  void emit_planar(Binder& binder, Window window, const Output& output) const;
  void emit_pointwise(Binder& binder, const Output& output) const;
  void emit_gathered(Binder& binder, Window window, const Output& output) const;

  Form form_;
  int64_t groups_;
  int64_t outputs_;  ///< Of one group.
  int64_t inputs_;
  int64_t depth_;  ///< The products in one output.
  int64_t fold_;
  int64_t width_;  ///< The outputs in a panel, with its padding.
  PackedFloats floats_;
  PackedMatrix constant_matrix_;  ///< Of constant filters in panels, if they have one group.
};

}  // namespace tensorgraft
