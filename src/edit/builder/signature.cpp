#include "edit/builder/signature.h"

#include <algorithm>
#include <map>

#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "edit/attributes.h"

namespace tensorgraft {
namespace {

/// scripts/generate_ops.py describes the notation.
struct Row {
  const char* domain;
  const char* type;
  int since;
  const char* inputs;
  const char* settings;
  uint32_t groups[6];
};

constexpr Row kRows[] = {
#include "edit/builder/generated/signatures.inc"
};

/// Calls `visit` with the two sides of each "name:code" in a list that spaces separate.
template <class Visit>
void for_each_entry(std::string_view list, Visit visit) {
  while (!list.empty()) {
    const std::string_view entry = list.substr(0, list.find(' '));
    const size_t colon = entry.find(':');
    visit(std::string(entry.substr(0, colon)), entry.substr(colon + 1));
    list.remove_prefix(std::min(list.size(), entry.size() + 1));
  }
}

Signature parse(const Row& row) {
  Signature signature{.since = row.since, .is_withdrawn = row.inputs == nullptr};
  if (signature.is_withdrawn) return signature;
  signature.groups.assign(std::begin(row.groups), std::end(row.groups));
  for_each_entry(row.inputs, [&](std::string name, std::string_view code) {
    signature.inputs.push_back(
        {std::move(name), static_cast<size_t>(code[0] - '0'), code.ends_with('*'), code.ends_with('[')});
  });
  for_each_entry(row.settings, [&](std::string name, std::string_view code) {
    signature.settings.push_back({std::move(name), code[0]});
  });
  return signature;
}

std::string_view kind_text(char kind) {
  constexpr std::string_view kKinds = "ifsIFStd";
  constexpr std::string_view kTexts[] = {"an integer",         "a number",          "a string",
                                         "a list of integers", "a list of numbers", "a list of strings",
                                         "an array",           "an element type"};
  return kTexts[kKinds.find(kind)];
}

/// Changes the value where the same thing is meant, and says whether it is then of that kind.
bool coerce(AttributeValue& value, char kind) {
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    if (kind == 'f') value = static_cast<double>(*integer);
  } else if (const auto* list = std::get_if<Ints>(&value)) {
    if (kind == 'F') value = std::vector<float>(list->begin(), list->end());
    if (kind == 'S' && list->empty()) value = std::vector<std::string>();
  } else if (const auto* text = std::get_if<std::string>(&value); text != nullptr && kind == 'd') {
    if (const std::optional<DType> dtype = dtype_from_name(*text)) value = static_cast<int64_t>(*dtype);
  }
  // In the order of the variant's alternatives.
  return std::string_view("ifsIFSt")[value.index()] == (kind == 'd' ? 'i' : kind);
}

std::string allowed_text(uint32_t group) {
  std::string text;
  for (int code = 1; (1U << code) < Signature::kTensor; ++code) {
    const std::optional<DType> dtype = dtype_from_code(code);
    if (dtype && allows(group, *dtype))
      text += fmt::format("{}{}", text.empty() ? "" : ", ", name_of(*dtype));
  }
  if (const size_t last = text.rfind(", "); last != std::string::npos) text.replace(last, 2, " or ");
  return text;
}

}  // namespace

const Signature::Input* Signature::input(size_t index) const {
  if (index < inputs.size()) return &inputs[index];
  return !inputs.empty() && inputs.back().repeats ? &inputs.back() : nullptr;
}

const Signature::Setting* Signature::setting(std::string_view name) const {
  for (const Setting& candidate : settings) {
    if (candidate.name == name) return &candidate;
  }
  return nullptr;
}

const std::vector<Signature>& signatures_of(const std::string& domain, const std::string& type) {
  using Table = std::map<std::pair<std::string, std::string>, std::vector<Signature>>;
  static const Table table = [] {
    Table parsed;
    for (const Row& row : kRows) parsed[{row.type, row.domain}].push_back(parse(row));
    return parsed;
  }();
  static const std::vector<Signature> none;
  const auto found = table.find({type, domain});
  return found != table.end() ? found->second : none;
}

std::string opset_text(const std::string& domain, int version) {
  return fmt::format("{}{}opset {}", domain, domain.empty() ? "" : " ", version);
}

const Signature* find_signature(const OpId& id) {
  const std::vector<Signature>& all = signatures_of(id.domain, id.type);
  for (size_t i = 0; i < all.size(); ++i) {
    const bool is_last = i + 1 == all.size();
    if (!is_last && all[i + 1].since <= id.version) continue;
    if (all[i].since <= id.version && !all[i].is_withdrawn) return &all[i];
    if (is_last && all[i].is_withdrawn) {
      fail("{} was withdrawn in {}, and the graph has {}", id.type, opset_text(id.domain, all[i].since),
           id.version);
    }
    fail("{} needs {}, but the graph has {}", id.type,
         opset_text(id.domain, all[all[i].is_withdrawn ? i + 1 : i].since), id.version);
  }
  return nullptr;
}

Attribute checked_attribute(const OpId& id, const Signature& signature, const std::string& name,
                            AttributeValue value) {
  if (const Signature::Setting* setting = signature.setting(name)) {
    if (coerce(value, setting->kind)) return to_attribute(id, name, value);
    const auto* text = std::get_if<std::string>(&value);
    fail("attribute '{}' must be {} but is {}", name, kind_text(setting->kind),
         text != nullptr ? fmt::format("'{}'", *text)
                         : std::string(to_attribute(id, name, value).kind_name()));
  }
  for (const Signature& later : signatures_of(id.domain, id.type)) {
    if (later.since > id.version && later.setting(name) != nullptr) {
      fail("attribute '{}' needs {}, but the graph has {}", name, opset_text(id.domain, later.since),
           id.version);
    }
  }
  std::string names;
  for (const Signature::Setting& setting : signature.settings) names += ", " + setting.name;
  fail("{} has no attribute '{}' in {}; it has {}", id.type, name, opset_text(id.domain, id.version),
       names.empty() ? "none" : names.substr(2));
}

void check_input_types(const Node& node, const Signature& signature) {
  std::vector<const Value*> firsts(signature.groups.size());
  for (size_t i = 0; i < node.inputs().size(); ++i) {
    const Signature::Input* input = signature.input(i);
    const Value* value = node.input(i);
    if (input == nullptr || value == nullptr || value->type.dtype == DType::kUndefined) continue;
    const Type& type = value->type;
    const uint32_t group = signature.groups[input->group];
    if (group == 0) continue;
    if (!type.is_optional && (group & (type.is_sequence ? Signature::kSequence : Signature::kTensor)) == 0) {
      fail("input '{}' cannot be a {} but is {}", input->name, type.is_sequence ? "sequence" : "tensor",
           type.text());
    }
    if (!allows(group, type.dtype)) {
      fail("input '{}' must be {} but is {}", input->name, allowed_text(group), type.text());
    }
    const Value*& first = firsts[input->group];
    if (first != nullptr && first->type.dtype != type.dtype) {
      fail("the operands {} and {} must have one element type; cast one of them", first->type.text(),
           type.text());
    }
    if (first == nullptr) first = value;
  }
}

}  // namespace tensorgraft
