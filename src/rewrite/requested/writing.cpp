#include "rewrite/requested/writing.h"

#include <algorithm>

#include "ops/kernel.h"

namespace tensorgraft::requested {

Value* computed(Emitter& e, std::string_view type, const Values& inputs, Attributes attributes) {
  if (!std::all_of(inputs.begin(), inputs.end(), [](const Value* input) { return input->constant(); })) {
    return e(type, inputs, std::move(attributes));
  }
  Block aside;
  Values constants;
  std::vector<Datum> operands;
  for (const Value* input : inputs) {
    constants.push_back(aside.add_constant("", input->constant()));
    operands.emplace_back(input->constant()->tensor());
  }
  const Value* result = Emitter(aside, nullptr, std::string(type))(type, constants, std::move(attributes));
  Evaluator evaluator;
  return e.constant(evaluate(*result->producer(), operands, evaluator)[0].tensor());
}

Value* sliced(Emitter& e, Value* value, int64_t axis, int64_t start, int64_t end, int64_t step) {
  Values inputs = {value, e.ints({start}), e.ints({end}), e.ints({axis})};
  if (step != 1) inputs.push_back(e.ints({step}));
  return computed(e, "Slice", inputs);
}

Attributes attributes_without(const Node& node, std::initializer_list<std::string_view> names) {
  Attributes attributes = node.attributes;
  std::erase_if(attributes, [&](const Attribute& attribute) {
    return std::find(names.begin(), names.end(), attribute.name) != names.end();
  });
  return attributes;
}

Node* only_reader(const Value* value) {
  if (value->uses().size() != 1) return nullptr;
  const Use& use = value->uses()[0];
  return use.index >= 0 && !use.node->is_return() ? use.node : nullptr;
}

bool Region::gives(const Value* outer) const {
  const auto found = forms_.find(outer);
  return found != forms_.end() && found->second.is_result;
}

Value* Region::enter(Value* outer, FunctionRef<Value*()> convert) {
  Form& form = forms_[outer];
  // A conversion goes again if the rewrite that made it is refused.
  if (form.inner == nullptr || form.inner->erased()) form = {convert()};
  return form.inner;
}

Value* Region::leave(Value* inner, Value* outer) {
  forms_[outer] = {inner, true};
  return outer;
}

}  // namespace tensorgraft::requested
