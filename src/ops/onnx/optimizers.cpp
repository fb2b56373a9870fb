// One step of Adagrad, Adam or Momentum, each written out as its formula.

#include "ops/expansion.h"
#include "ops/input_checks.h"
#include "ops/registry.h"

namespace tensorgraft {
namespace {

/// One of the tensors that a node updates. The inputs are the rate, the count of steps, and then `groups`
/// equal groups: the tensors, their gradients, and their accumulators. The outputs lack the gradients.
class Update {
 public:
  Update(Expansion& e, size_t index, size_t count) : e_(&e), index_(index), count_(count) {}

  Value* input(size_t group) const { return e_->input(2 + group * count_ + index_); }
  void set_output(size_t group, Value* value) const { e_->set_output(group * count_ + index_, value); }

  Value* number(double value) const { return e_->scalar(value, input(0)); }
  Value* setting(std::string_view name) const { return number(e_->get_float(name)); }
  Value* rate() const { return e_->cast(e_->input(0), input(0)->type.dtype); }
  Value* steps() const { return e_->cast(e_->input(1), input(0)->type.dtype); }
  /// `later`, but `first` at the first step.
  Value* at_first_step(Value* first, Value* later) const {
    return (*e_)("Where", {(*e_)("Greater", {steps(), number(0)}), later, first});
  }
  /// a x + b y
  Value* mix(Value* a, Value* x, Value* b, Value* y) const {
    return (*e_)("Add", {(*e_)("Mul", {a, x}), (*e_)("Mul", {b, y})});
  }
  Value* gradient() const {
    return (*e_)("Add", {(*e_)("Mul", {setting("norm_coefficient"), input(0)}), input(1)});
  }
  Value* descend(Value* rate, Value* direction) const {
    return (*e_)("Sub", {input(0), (*e_)("Mul", {rate, direction})});
  }
  Value* over_root(Value* value, Value* squares) const {
    return (*e_)("Div", {value, (*e_)("Add", {(*e_)("Sqrt", {squares}), setting("epsilon")})});
  }

 private:
  Expansion* e_;
  size_t index_;
  size_t count_;
};

void for_each_update(Expansion& e, size_t groups, void (*step)(Expansion&, const Update&)) {
  const size_t count = (e.input_count() - 2) / groups;
  if (e.input_count() != 2 + groups * count || e.output_count() != (groups - 1) * count) {
    fail(ErrorKind::kInvalidModel, "{} takes 2 + {}n inputs and {}n outputs but has {} and {}", e.op().type,
         groups, groups - 1, e.input_count(), e.output_count());
  }
  for (size_t i = 0; i < e.input_count(); ++i) e.dtype(i);
  for (size_t i = 0; i < count; ++i) step(e, Update(e, i, count));
}

void adagrad(Expansion& e, const Update& u) {
  Value* gradient = u.gradient();
  Value* squares = e("Add", {u.input(2), e("Mul", {gradient, gradient})});
  Value* rate =
      e("Div", {u.rate(), e("Add", {u.number(1), e("Mul", {u.steps(), u.setting("decay_factor")})})});
  u.set_output(0, u.descend(rate, u.over_root(gradient, squares)));
  u.set_output(1, squares);
}

void adam(Expansion& e, const Update& u) {
  const auto average = [&](std::string_view decay, Value* old, Value* now) {
    return u.mix(u.setting(decay), old, u.number(1.0 - e.get_float(decay)), now);
  };
  const auto bias = [&](std::string_view decay) {
    return e("Sub", {u.number(1), e("Pow", {u.setting(decay), u.steps()})});
  };
  Value* gradient = u.gradient();
  Value* velocity = average("alpha", u.input(2), gradient);
  Value* squares = average("beta", u.input(3), e("Mul", {gradient, gradient}));
  Value* corrected = e("Mul", {u.rate(), e("Div", {e("Sqrt", {bias("beta")}), bias("alpha")})});
  Value* moved = u.descend(u.at_first_step(u.rate(), corrected), u.over_root(velocity, squares));
  u.set_output(0, e("Mul", {u.number(1.0 - e.get_float("norm_coefficient_post")), moved}));
  u.set_output(1, velocity);
  u.set_output(2, squares);
}

void momentum(Expansion& e, const Update& u) {
  const bool is_nesterov = choice_attribute(e, "mode", {"standard", "nesterov"}) == 1;
  Value* gradient = u.gradient();
  Value* velocity =
      u.mix(u.setting("alpha"), u.input(2), u.at_first_step(u.number(1), u.setting("beta")), gradient);
  Value* direction = is_nesterov ? e("Add", {gradient, e("Mul", {u.setting("alpha"), velocity})}) : velocity;
  u.set_output(0, u.descend(u.rate(), direction));
  u.set_output(1, velocity);
}

}  // namespace

void add_optimizers(Registry& registry) {
  const auto op = [](const char* type) {
    return Op(type, "ai.onnx.preview.training").inputs(3, Op::kAny).outputs(1, Op::kAny);
  };
  registry.add(op("Adagrad")
                   .attribute("norm_coefficient", 0.0)
                   .attribute("decay_factor", 0.0)
                   .attribute("epsilon", 1e-6)
                   .expand([](Expansion& e) { for_each_update(e, 3, adagrad); }));
  registry.add(op("Adam")
                   .attribute("norm_coefficient", 0.0)
                   .attribute("norm_coefficient_post", 0.0)
                   .attribute("alpha", 0.9)
                   .attribute("beta", 0.999)
                   .attribute("epsilon", 1e-6)
                   .expand([](Expansion& e) { for_each_update(e, 4, adam); }));
  registry.add(op("Momentum")
                   .required("norm_coefficient")
                   .required("alpha")
                   .required("beta")
                   .required("mode")
                   .expand([](Expansion& e) { for_each_update(e, 3, momentum); }));
}

}  // namespace tensorgraft
