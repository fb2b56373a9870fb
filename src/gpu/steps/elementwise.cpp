#include "gpu/steps/elementwise.h"

#include <algorithm>

#include "gpu/steps/formulas.h"
#include "ops/fused/group.h"

namespace tensorgraft::gpu {
namespace {

/// OpenCL promises 1,024 bytes of parameters, and a link may bring several arrays, each with its strides.
constexpr size_t kMostLinks = 12;

void emit_statements(Binding& b, Launch& launch, const std::vector<Array>& inputs, const Array& out,
                     const std::string& statements, Launch::Walkers walkers) {
  std::string loads;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = fmt::format("in{}", i);
    launch.reads(name, inputs[i]);
    walkers.emplace_back(name, strides_as(inputs[i], out.shape));
    loads += fmt::format("const VALUE_OF({0}) x{1} = LOAD({0}, {0}_element); ", name, i);
  }
  walkers.emplace_back("out", out.strides);
  launch.writes("out", out).define("STATEMENTS", loads + statements);
  add_nest(launch, "element", out.shape, out.order(), std::move(walkers));
  b.emit_each(launch, out.size());
}

/// The kernel for some nodes, but for its arrays.
struct Program {
  /// A node's input. One that is read both as it broadcasts and along an axis is here twice.
  struct Source {
    size_t input;
    std::optional<int64_t> axis;

    bool operator==(const Source& other) const = default;
  };

  /// `numbers` has the number of each operand: that of an input, or `inputs` more than that of a result.
  void add(const Formula& formula, const std::vector<size_t>& numbers, size_t inputs, DType dtype) {
    std::vector<std::string> names;
    for (const size_t number : numbers) {
      const Source source = {number, names.empty() ? std::nullopt : formula.axis};
      const size_t found = std::find(sources.begin(), sources.end(), source) - sources.begin();
      if (number < inputs && found == sources.size()) sources.push_back(source);
      names.push_back(number < inputs ? fmt::format("x{}", found) : fmt::format("y{}", number - inputs));
    }
    constexpr size_t kMostOperands = 5;
    names.resize(kMostOperands);
    const std::string function = fmt::format("f{}", results);
    if (formula.text.starts_with("{f}")) launch.activation(function, formula.function);
    for (size_t i = 0; i < formula.numbers.size(); ++i)
      launch.real(fmt::format("{}{}", "ab"[i], results), formula.numbers[i]);
    const std::string expression = fmt::format(
        fmt::runtime(formula.text), names[0], names[1], names[2], names[3], names[4], fmt::arg("f", function),
        fmt::arg("a", fmt::format("a{}", results)), fmt::arg("b", fmt::format("b{}", results)));
    statements += fmt::format("const value_{0} y{1} = AS({0}, {2}); ", name_of(dtype), results++, expression);
  }

  bool operator()(Binding& b) const {
    const Ints& shape = b->output_shape();
    // The output lies as the first input of its shape does, so that a channels-last image stays so.
    Ints order = b->preferred_order();
    std::vector<Array> arrays;
    const Array* model = nullptr;
    for (const auto& [input, axis] : sources) {
      const Array& array = b->input(input);
      const bool is_list = axis && array.size() != 1;
      arrays.push_back(is_list ? along_axis(array, normalize_axis(*axis, std::ssize(shape)), shape.size())
                               : array);
      if (model == nullptr && !is_list && array.shape == shape &&
          std::count(array.strides.begin(), array.strides.end(), 0) == 0)
        model = &array;
    }
    const Array out = b->narrow_output(0, model != nullptr ? model->order() : order, model);
    Launch filled = launch;
    emit_statements(b, filled, arrays, out,
                    statements + fmt::format("STORE(out, out_element, y{});", results - 1), {});
    return true;
  }

  Launch launch{"map"};
  std::vector<Source> sources;
  std::string statements;
  int results = 0;
};

/// Arithmetic on shapes stays apart, so that it can be done while binding or on the host.
bool is_link(const Node& node) {
  constexpr int64_t kLongestShape = 256;
  const std::optional<Formula> formula = formula_of(node);
  if (!formula) return false;
  const Type& type = node.output()->type;
  if (holds_counts(type) && type.is_static() && element_count(to_ints(*type.shape)) <= kLongestShape)
    return false;
  // A list must come from outside the chain, and it could only come from inside if it had the result's shape.
  return !formula->axis || type.rank() > 1;
}

Values arrays_of(const Node& node) {
  Values arrays;
  for (const size_t input : formula_of(node).value_or(Formula()).operands)
    arrays.push_back(node.input(input));
  return arrays;
}

}  // namespace

bool holds_counts(const Type& type) {
  return type.dtype == DType::kInt64 || type.dtype == DType::kInt32 || type.dtype == DType::kBool;
}

bool is_elementwise(const Node& node) { return formula_of(node).has_value(); }

ChainLinks chain_links() { return {is_link, arrays_of, kMostLinks}; }

Bind lower_elementwise(Lowering& lowering) {
  const Node& node = lowering.node();
  Program program;
  if (!is_group(node)) {
    const Formula formula = formula_of(node).value_or(Formula());
    program.add(formula, formula.operands, node.inputs().size(), node.output()->type.dtype);
    return program;
  }
  Values values = body_of_group(node).inputs();
  for (const Node* member : members_of(node)) {
    const std::optional<Formula> formula = formula_of(*member);
    if (!formula) return nullptr;
    std::vector<size_t> numbers;
    for (const size_t input : formula->operands)
      numbers.push_back(number_in_chain(node, values, member->input(input)));
    program.add(*formula, numbers, node.inputs().size(), member->output()->type.dtype);
    values.push_back(member->output());
  }
  return program;
}

void emit_map(Binding& b, Launch launch, const std::vector<Array>& inputs, const Array& out,
              std::string_view expression, const Launch::Walkers& more) {
  emit_statements(b, launch, inputs, out, fmt::format("STORE(out, out_element, {});", expression), more);
}

}  // namespace tensorgraft::gpu
