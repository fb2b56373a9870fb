// What training leaves in a graph: random numbers for dropout, simulated quantisation, and penalties.

#include <cmath>

#include "core/fail.h"
#include "formats/tensorflow/layout.h"

namespace tensorgraft::tensorflow {
namespace {

Value* random(Translation& t, std::string_view type) {
  Value* like = t("Expand", {t.scalar(0, t.node().get_type("dtype")), t.as_list(t.input())});
  return t(type, {like});
}

/// Dropout takes the floor of `keep_prob` plus such a number. With a `keep_prob` of 1, the sum must not round
/// up to 2, so TensorFlow's numbers have no more digits than those between 1 and 2.
Results random_uniform(Translation& t) {
  Value* numbers = random(t, "RandomUniformLike");
  const DType dtype = numbers->type.dtype;
  const int digits = dtype == DType::kFloat64   ? 52
                     : dtype == DType::kFloat32 ? 23
                     : dtype == DType::kFloat16 ? 10
                                                : 7;
  return t("Min", {numbers, t.scalar(1 - std::ldexp(1.0, -digits), numbers)});
}

/// Rounds to one of 2^num_bits levels from `least` to `most`, which are first shifted so that 0 is a level.
Value* fake_quantise(Translation& t, Value* least, Value* most) {
  const int64_t bits = t.node().get_int("num_bits", 8);
  if (bits < 2 || bits > 16) fail("num_bits must be from 2 to 16, not {}", bits);
  const auto number = [&](double value) { return t.scalar(value, t.input()); };
  const auto rounded = [&](Value* x) {
    return elementwise(t, "Floor", {elementwise(t, "Add", {x, number(0.5)})});
  };
  Value* first = number(t.node().get_bool("narrow_range") ? 1 : 0);
  Value* last = number(std::ldexp(1.0, static_cast<int>(bits)) - 1);
  Value* steps = t("Sub", {last, first});
  Value* span = t("Sub", {most, least});
  // A range that training has not yet set, from 0 to 0, gives zeros.
  Value* is_unset = t("And", {t("Equal", {least, number(0)}), t("Equal", {most, number(0)})});
  Value* scale = t("Where", {is_unset, number(0), t("Div", {span, steps})});
  Value* inverse = t("Where", {is_unset, number(0), t("Div", {steps, span})});
  Value* zero = t("Where", {is_unset, first, t("Sub", {first, t("Div", {least, scale})})});
  zero = rounded(t("Clip", {zero, first, last}));
  Value* low = t("Mul", {t("Sub", {first, zero}), scale});
  Value* high = t("Mul", {t("Sub", {last, zero}), scale});
  Value* x = elementwise(t, "Max", {elementwise(t, "Min", {t.input(), high}), low});
  Value* level = rounded(elementwise(t, "Mul", {elementwise(t, "Sub", {x, low}), inverse}));
  return elementwise(t, "Mul", {elementwise(t, "Add", {level, t("Sub", {first, zero})}), scale});
}

Results fake_quantise_with_attributes(Translation& t) {
  return fake_quantise(t, t.scalar(t.node().get_float("min", -6), t.input()),
                       t.scalar(t.node().get_float("max", 6), t.input()));
}

Results l2_loss(Translation& t) {
  return t("Mul", {t("ReduceSumSquare", {t.input()}, {{"keepdims", 0}}), t.scalar(0.5, t.input())});
}

}  // namespace

void add_training(Translators& translators) {
  translators["RandomUniform"] = random_uniform;
  translators["RandomStandardNormal"] = [](Translation& t) { return random(t, "RandomNormalLike"); };
  translators["FakeQuantWithMinMaxArgs"] = fake_quantise_with_attributes;
  for (const char* name : {"FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel"})
    translators[name] = [](Translation& t) { return fake_quantise(t, t.input(1), t.input(2)); };
  translators["L2Loss"] = l2_loss;
}

}  // namespace tensorgraft::tensorflow
