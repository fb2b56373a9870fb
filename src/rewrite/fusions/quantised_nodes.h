#pragma once

// What the rules for quantised models share.

#include <optional>

#include "ops/emitter.h"
#include "ops/fused/quantised_product.h"

namespace tensorgraft {

/// How a QuantizeLinear or DequantizeLinear goes between float32 and bytes, with one constant scale.
struct Coding {
  float scale;
  int zero;
  DType dtype;

  bool operator==(const Coding& other) const = default;

  /// Nothing if the node is of another kind, or if its scale is negative or so extreme that products and
  /// quotients of scales might not be finite.
  static std::optional<Coding> of(const Node& node);

  Value* emit_scale(Emitter& e) const { return e.scalar(scale, DType::kFloat32); }
  Value* emit_zero(Emitter& e) const { return e.scalar(zero, dtype); }
};

/// Whether a QuantizeLinear makes int8 codes that are only ever dequantised again.
bool can_be_unsigned(const Node& quantiser);

/// A zero point, or null if it is a constant of zeros.
Value* unless_zeros(Value* zero_point);

/// A QuantisedDense or QuantisedConv, to be changed and emitted. It keeps the name of the node that it came
/// from, which errors and profiles show.
struct ProductDraft : QuantisedProduct {
  /// A copy of such a node.
  explicit ProductDraft(const Node& node);
  ProductDraft(std::string type, const Node& original, Values inputs, Attributes attributes);

  void set_coding(Emitter& e, Input scale, const Coding& coding);
  bool is_activated() const;
  /// Whether a further bias, or a rounding, would come right after the scale and the bias that it has.
  bool ends_at_bias() const;
  Value* emit(Emitter& e) const;

  std::string type;
  std::string name;
  Values inputs;
  Attributes attributes;
};

}  // namespace tensorgraft
