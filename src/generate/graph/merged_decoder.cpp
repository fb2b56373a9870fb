#include "generate/graph/merged_decoder.h"

#include "ir/dead_code.h"
#include "ops/emitter.h"
#include "rewrite/rules/rules.h"

namespace tensorgraft {

Value* find_input(const Block& main, std::string_view name) {
  for (Value* input : main.inputs()) {
    if (input->name == name) return input;
  }
  return nullptr;
}

void fix_input(Block& main, std::string_view name, const Tensor& value) {
  Value* input = find_input(main, name);
  if (input == nullptr) return;
  Emitter e(main, main.first_node(), input->name);
  const Tensor shaped = value.reshaped(Shape(std::max(input->type.rank(), 0), 1));
  input->replace_uses_with(e.constant(shaped));
  main.erase(input);
}

void take_branch(Block& main, bool uses_cache) {
  if (find_input(main, kBranchInput) == nullptr) return;
  fix_input(main, kBranchInput, Tensor::of<bool>({1}, {uses_cache}));
  Rules rules;
  add_folding_rules(rules, Folding::kForSaving);
  std::erase_if(rules, [](const Rule& rule) { return rule.pass != "constant_branches"; });
  RewriteReport report;
  apply_rules(main, rules, report);
}

void keep_outputs(Block& main, FunctionRef<bool(const std::string&)> is_kept) {
  for (size_t i = main.ports().size(); i-- > 0;) {
    if (!is_kept(main.ports()[i].name)) main.remove_output(i);
  }
  remove_dead_code(main);
  for (Value* input : Values(main.inputs())) {
    if (input->uses().empty()) main.erase(input);
  }
}

}  // namespace tensorgraft
