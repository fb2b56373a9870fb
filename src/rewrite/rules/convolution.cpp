// What a Conv can take in by a change of its weights or its padding. The arithmetic on the weights is emitted
// as nodes, which are then folded.

#include <algorithm>
#include <cmath>

#include "core/arrays/convert.h"
#include "ops/call.h"
#include "rewrite/operands.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {
namespace {

using namespace pattern;

Rule affine_into_conv() {
  const Pattern weight = constant();
  const Pattern operand = constant();
  const Pattern conv = op("Conv", {any(), weight});
  return {"affine_into_conv", (conv * operand) | (conv + operand) | (conv - operand),
          [=](Match& m, Emitter& e) -> Replacement {
            const Node& node = m.node(conv);
            const DType dtype = m[weight]->type.dtype;
            Value* filters = m[weight];
            Value* bias = node.input(2);
            // In a narrower type the new weights would be rounded noticeably.
            if (dtype != DType::kFloat32 && dtype != DType::kFloat64) return nullptr;
            if ((bias && !bias->constant()) || !is_per_channel(m[operand], m[conv], 1)) return nullptr;
            const std::vector<double> factors =
                m.root().is("Mul") ? to_vector<double>(m[operand]->constant()->tensor()) : std::vector{1.0};
            constexpr double kLargestFactor = 1 << 20;
            if (std::any_of(factors.begin(), factors.end(),
                            [](double x) { return std::abs(x) > kLargestFactor; }))
              return m.refuse("the factor is so large that the weights might overflow");
            if (bias != nullptr && !is_small_bias(bias, factors))
              return m.refuse("the bias is so large that it may cancel a mean");
            Ints by_filter(filters->type.rank(), 1);
            by_filter[0] = filters->constant()->shape()[0];
            Value* list = channel_list(e, m[operand], by_filter[0]);
            if (m.root().is("Mul")) {
              filters = e("Mul", {filters, e("Reshape", {list, e.ints(by_filter)})});
              if (bias != nullptr) bias = e("Mul", {bias, list});
            } else {
              bias = e(m.root().op.type, {bias != nullptr ? bias : e.scalar(0, dtype), list});
            }
            return e.add(node.op, {node.input(0), filters, bias}, 1, node.attributes)->output();
          }};
}

bool pads_with_zeros(const Node& pad) {
  const Call call(pad);
  if (call.get_string("mode") != "constant" || (call.has("value") && call.get_float("value") != 0))
    return false;
  return pad.input(2) == nullptr || uniform_value(pad.input(2)) == 0.0;
}

Rule pad_into_conv() {
  const Pattern x = any();
  const Pattern pad = op("Pad", {x}).shared();
  return {"pad_into_conv", op("Conv", {pad}), [=](Match& m, Emitter& e) -> Replacement {
            const Call conv(m.root());
            const std::optional<Ints> added = pads_of(m.node(pad));
            const int rank = m[x]->type.rank();
            if (!added || rank < 3) return nullptr;
            if (!pads_with_zeros(m.node(pad))) return m.refuse("the padding is not zeros");
            const std::string& automatic = conv.get_string("auto_pad");
            if (automatic != "NOTSET" && automatic != "VALID")
              return m.refuse("the Conv works out its own padding");
            const size_t spatial = rank - 2;
            Ints pads = conv.has("pads") && automatic == "NOTSET" ? conv.get_ints("pads") : Ints(2 * spatial);
            const auto is_bad = [](int64_t amount) { return amount < 0 || amount > INT32_MAX; };
            if (pads.size() != 2 * spatial || std::any_of(pads.begin(), pads.end(), is_bad)) return nullptr;
            for (size_t i = 0; i < added->size(); ++i) {
              const size_t axis = i % rank;
              const int64_t amount = (*added)[i];
              if (is_bad(amount) || (axis < 2 && amount != 0)) {
                return m.refuse("the Pad crops, or pads the batch or the channels");
              }
              if (axis >= 2) pads[i / rank * spatial + axis - 2] += amount;
            }
            Attributes attributes = m.root().attributes;
            std::erase_if(attributes,
                          [](const Attribute& a) { return a.name == "pads" || a.name == "auto_pad"; });
            attributes.emplace_back("pads", std::move(pads));
            return e.add(m.root().op, {m[x], m.root().input(1), m.root().input(2)}, 1, attributes)->output();
          }};
}

}  // namespace

void add_convolution_rules(Rules& rules) { rules.insert(rules.end(), {affine_into_conv(), pad_into_conv()}); }

}  // namespace tensorgraft
