// Casts that can be spared, and arithmetic in types of half the width.

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>
#include <memory>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "rewrite/operands.h"
#include "rewrite/precedes.h"
#include "rewrite/requested/requested_rules.h"
#include "rewrite/requested/writing.h"

namespace tensorgraft::requested {
namespace {

using namespace pattern;

bool is_whole_bytes_integer(DType dtype) { return is_integer(dtype) && bits_of(dtype) >= 8; }
bool is_common_float(DType dtype) { return is_float(dtype) && bits_of(dtype) >= 16; }

/// Whether a cast from `from` to `to` gives the same for every element as one by way of `via`.
bool may_skip_cast(DType from, DType via, DType to) {
  if (!is_whole_bytes_integer(to) && !is_common_float(to) && to != DType::kBool) return false;
  if (from == DType::kBool) return is_whole_bytes_integer(via) || is_common_float(via);
  if (is_common_float(from)) return is_common_float(via) && bits_of(via) > bits_of(from);
  if (!is_whole_bytes_integer(from)) return false;
  const bool is_wider = bits_of(via) > bits_of(from);
  // An integer that does not fit wraps round, which a float does not.
  if (via == DType::kFloat32 || via == DType::kFloat64) return is_wider && !is_integer(to);
  if (!is_whole_bytes_integer(via)) return false;
  if (is_integer(to) && bits_of(to) <= bits_of(via)) return true;
  return is_wider && (is_signed_integer(via) || !is_signed_integer(from));
}

Rule cast_of_cast(bool (*may_skip)(DType from, DType via, DType to)) {
  const Pattern x = any();
  const Pattern inner = op("Cast", {x}).shared();
  return {"", op("Cast", {inner}), [=](Match& m, Emitter& e) {
            const DType to = m.result()->type.dtype;
            return may_skip(m[x]->type.dtype, m[inner]->type.dtype, to) ? e.cast(m[x], to) : nullptr;
          }};
}

Replacement cast_made_already(Match& m, Emitter&) {
  Value* x = m.root().input(0);
  const DType to = m.result()->type.dtype;
  if (to == DType::kUndefined) return nullptr;
  if (x->type.dtype == to) return x;
  // Casts to the narrowest floats have attributes that may differ.
  if (is_float(to) && !is_common_float(to)) return nullptr;
  for (const Use& use : x->uses()) {
    Value* twin = use.node->is("Cast") ? use.node->output() : nullptr;
    if (twin != nullptr && twin->type.dtype == to && precedes(*twin, m.root())) return twin;
  }
  return nullptr;
}

/// An operator that works alike in both widths.
struct NarrowableOp {
  std::string_view type;
  /// A bit for each input that has the type in question. The last bit stands for any further ones.
  uint8_t inputs = 0xff;
  bool has_such_results = true;
};

constexpr std::array<NarrowableOp, 29> kNarrowableOps = {{
    {"Add"},
    {"Sub"},
    {"Mul"},
    {"Div"},
    {"Abs"},
    {"Tanh"},
    {"Relu"},
    {"LeakyRelu"},
    {"Sigmoid"},
    {"BatchNormalization"},
    {"Gemm"},
    {"Concat"},
    {"Transpose"},
    {"ReduceSum", 1},
    {"Split", 1},
    {"Slice", 1},
    {"Expand", 1},
    {"Gather", 1},
    {"Reshape", 1},
    {"Tile", 1},
    {"Squeeze", 1},
    {"Unsqueeze", 1},
    {"Where", 0b110},
    {"ScatterND", 0b101},
    {"Less", 0b11, false},
    {"Greater", 0b11, false},
    {"Equal", 0b11, false},
    {"Shape", 1, false},
    {"Neg"},
}};

/// Whether it is known to hold a number that the narrow type cannot.
bool overflows_narrow_type(const Value* value) {
  const bool is_real = is_float(value->type.dtype);
  const auto overflows = [&](double x) {
    return is_real ? std::isfinite(x) && std::abs(x) > FLT_MAX : x < INT32_MIN || x > INT32_MAX;
  };
  std::vector<double> known;
  if (value->constant()) known = to_vector<double>(value->constant()->tensor());
  for (const Dim& element : value->type.contents.value_or(Dims())) {
    if (element.is_constant()) known.push_back(static_cast<double>(element.value()));
  }
  return std::any_of(known.begin(), known.end(), overflows);
}

Replacement in_narrow_type(Match& m, Emitter& e, const NarrowableOp& op, Region& region) {
  const Node& node = m.root();
  const Value* first = node.input(node.is("Where") ? 1 : 0);
  const DType wide = first->type.dtype;
  if (wide != DType::kInt64 && wide != DType::kFloat64) return nullptr;
  if (node.is("Shape") && !region.gives(first)) return nullptr;
  const DType narrow = wide == DType::kInt64 ? DType::kInt32 : DType::kFloat32;
  Values inputs = node.inputs();
  for (size_t i = 0; i < inputs.size(); ++i) {
    Value* x = inputs[i];
    if (x == nullptr || ((op.inputs >> std::min<size_t>(i, 7)) & 1U) == 0) continue;
    if (overflows_narrow_type(x)) return m.refuse(fmt::format("a number does not fit {}", name_of(narrow)));
    inputs[i] = region.enter(x, [&] {
      const Node* widening = made_by(x, "Cast");
      const bool was_narrow = widening != nullptr && widening->input(0)->type.dtype == narrow;
      return was_narrow ? widening->input(0) : computed(e, "Cast", {x}, {{"to", narrow}});
    });
  }
  Values results = e.add(node.op, inputs, node.outputs().size(), node.attributes)->outputs();
  for (size_t i = 0; op.has_such_results && i < results.size(); ++i) {
    if (node.output(i) != nullptr && overflows_narrow_type(node.output(i))) {
      return m.refuse(fmt::format("the result does not fit {}", name_of(narrow)));
    }
    results[i] = region.leave(results[i], e.cast(results[i], wide));
  }
  return results;
}

Replacement top_k_with_casts(Match& m, Emitter& e) {
  Node& node = m.root();
  if (node.outputs().size() != 2) return nullptr;
  Values inputs = node.inputs();
  const bool has_wide_k = inputs.size() > 1 && inputs[1] != nullptr && inputs[1]->type.dtype != DType::kInt32;
  const auto is_cast = [](const Use& use) { return use.node->is("Cast"); };
  const Value* indices = node.output(1);
  const bool needs_cast =
      indices != nullptr && !std::all_of(indices->uses().begin(), indices->uses().end(), is_cast);
  if (!has_wide_k && !needs_cast) return nullptr;
  if (has_wide_k) inputs[1] = computed(e, "Cast", {inputs[1]}, {{"to", DType::kInt32}});
  Values results = e.add(node.op, inputs, 2, node.attributes)->outputs();
  if (needs_cast) results[1] = e("Cast", {results[1]}, {{"to", DType::kInt64}});
  return results;
}

}  // namespace

Rules merge_casts() { return {{"", op("Cast"), cast_made_already}, cast_of_cast(may_skip_cast)}; }

Rules cast_floats_to_int32() {
  return {cast_of_cast([](DType from, DType via, DType to) {
    return is_common_float(from) && via == DType::kInt64 && to == DType::kInt32;
  })};
}

Rules narrow_types() {
  const auto region = std::make_shared<Region>();
  Rules rules;
  for (const NarrowableOp& narrowable : kNarrowableOps) {
    rules.push_back({"", op(narrowable.type),
                     [=](Match& m, Emitter& e) { return in_narrow_type(m, e, narrowable, *region); }});
  }
  return rules;
}

Rules int32_top_k() { return {{"", op("TopK"), top_k_with_casts}}; }

}  // namespace tensorgraft::requested
