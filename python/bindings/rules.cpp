#include "rules.h"

#include "core/fail.h"
#include "handles.h"
#include "tensorgraft/builder.h"
#include "tensorgraft/occurrences.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;

/// A number stands for `pattern.number` of it.
Pattern pattern_from(nb::handle object) {
  if (nb::isinstance<Pattern>(object)) return nb::cast<Pattern>(object);
  double number = 0;
  if (PyUnicode_Check(object.ptr()) || !nb::try_cast(object, number)) {
    fail("expected a Pattern or a number but got {}", kind_of(object));
  }
  return pattern::number(number);
}

Pattern op_pattern(nb::handle type, const nb::args& inputs, nb::handle domain) {
  std::vector<Pattern> parts;
  for (const nb::handle input : inputs) parts.push_back(pattern_from(input));
  return pattern::op(text_from(type), std::move(parts), text_from(domain));
}

RewriteRule::Result result_from(nb::handle result, const std::string& rule) {
  if (result.is_none()) return nullptr;
  const bool is_list = PyList_Check(result.ptr()) || PyTuple_Check(result.ptr());
  std::vector<ValueRef> values;
  for (const nb::handle value : is_list ? nb::tuple(result) : nb::make_tuple(result)) {
    if (!nb::isinstance<ValueRef>(value)) {
      const std::string message = fmt::format(
          "the rule '{}' must return a Value, a list of them or None, not {}", rule, kind_of(value));
      throw nb::type_error(message.c_str());
    }
    values.push_back(nb::cast<ValueRef>(value));
  }
  return values;
}

void make_rule(RewriteRule* self, nb::handle name, const Pattern& pattern, const nb::callable& replace) {
  const auto call = [replace, name = text_from(name)](const MatchRef& match, const Builder& builder) {
    try {
      return result_from(
          replace(nb::cast(match, nb::rv_policy::copy), nb::cast(builder, nb::rv_policy::copy)), name);
    } catch (const nb::python_error& error) {
      if (!error.matches(nb::module_::import_("tensorgraft._errors").attr("Error"))) throw;
      fail("{}", text_from(nb::str(error.value())));
    }
  };
  new (self) RewriteRule{text_from(name), pattern, call};
}

void bind_patterns(nb::module_& module) {
  nb::class_<Pattern> type(
      module, "Pattern",
      "An expression to be found in a graph. Combine patterns with + - * /, and | for either.");
  using Combine = Pattern (*)(const Pattern&, const Pattern&);
  const auto define = [&](const char* name, const char* reflected, Combine combine) {
    type.def(name,
             [combine](const Pattern& self, nb::handle other) { return combine(self, pattern_from(other)); });
    type.def(reflected,
             [combine](const Pattern& self, nb::handle other) { return combine(pattern_from(other), self); });
  };
  define("__add__", "__radd__", &tensorgraft::operator+);
  define("__sub__", "__rsub__", &tensorgraft::operator-);
  define("__mul__", "__rmul__", &tensorgraft::operator*);
  define("__truediv__", "__rtruediv__", &tensorgraft::operator/);
  define("__or__", "__ror__", &tensorgraft::operator|);
  type.def("shared", &Pattern::shared,
           "A pattern like this one whose node may have users outside the match.");
  module.def("any_pattern", pattern::any);
  module.def("constant_pattern", pattern::constant);
  module.def("scalar_pattern", pattern::scalar);
  module.def("op_pattern", op_pattern, "op_type"_a, "inputs"_a, "domain"_a);
}

void bind_occurrences(nb::module_& module) {
  nb::class_<Occurrence>(module, "Occurrence",
                         "A place where a pattern fits. `found[part]` is the Value that a part matched.")
      .def_prop_ro("root", &Occurrence::root, "The last node.")
      .def("__contains__", &Occurrence::has)
      .def("__getitem__", &Occurrence::operator[]);
  class_of<Graph>().def(
      "find",
      [](const Graph& graph, const Pattern& pattern) { return list_of(find_occurrences(graph, pattern)); },
      "pattern"_a, "Each place, at any depth, where a pattern of `tensorgraft.pattern` fits.");
}

}  // namespace

std::vector<RewriteRule> rules_from(nb::handle rules) {
  if (!nb::hasattr(rules, "__iter__")) fail("rules must be a list of Rule, not {}", kind_of(rules));
  std::vector<RewriteRule> result;
  for (const nb::handle rule : rules) {
    if (!nb::isinstance<RewriteRule>(rule))
      fail("rules must be a list of Rule, but one is {}", kind_of(rule));
    result.push_back(nb::cast<const RewriteRule&>(rule));
  }
  return result;
}

void bind_rules(nb::module_& module) {
  bind_patterns(module);
  bind_occurrences(module);
  nb::class_<MatchRef>(module, "Match",
                       "One way in which a pattern fits. `match[part]` is the Value that a part matched.")
      .def_prop_ro("root", &MatchRef::root, "The last node, whose results are to be replaced.")
      .def("__contains__", &MatchRef::has)
      .def("__getitem__", &MatchRef::operator[])
      .def(
          "refuse", [](const MatchRef& match, nb::handle reason) { match.refuse(text_from(reason)); },
          "reason"_a, "For a rule to return when it nearly applies. The reason goes into the report.");
  nb::class_<RewriteRule>(module, "Rule", "A pass of your own, for `optimize(graph, rules=[...])`.")
      .def(
          "__init__", make_rule, "name"_a, "pattern"_a, "replace"_a,
          "`replace(match, builder)` returns the Value, or list of them, for the results of `match.root`, or "
          "None to leave it. It builds from values that come before the root, and edits nothing.")
      .def_prop_ro("name", [](const RewriteRule& rule) { return to_python(rule.name); });
}

}  // namespace tensorgraft::python
