#include "ir/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/utf8.h"
#include "ir/names.h"

namespace tensorgraft {
namespace {

constexpr int64_t kMostListed = 8;
constexpr size_t kLongestString = 64;

/// With Unicode's line separators and the marks that turn text around, and the two codes that XML refuses.
bool is_control(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

std::string quoted_text(std::string_view text) {
  return fmt::format("\"{}\"{}", printable(text.substr(0, kLongestString)),
                     text.size() > kLongestString ? "..." : "");
}

using ItemText = FunctionRef<std::string(size_t)>;

std::string join(size_t count, ItemText item) {
  std::string text;
  for (size_t i = 0; i < count; ++i) text += (i == 0 ? "" : ", ") + item(i);
  return text;
}

std::string list_text(size_t count, size_t most, ItemText item) {
  return "[" + join(std::min(count, most), item) + (count > most ? ", ...]" : "]");
}

std::string element_text(const Tensor& tensor, size_t index) {
  const DType dtype = tensor.dtype();
  const Tensor one = Tensor::borrow(dtype, {}, tensor.bytes() + index * size_of(dtype));
  if (dtype == DType::kString) return quoted_text(one.data<std::string>()[0]);
  if (dtype == DType::kBool) return one.data<bool>()[0] ? "true" : "false";
  if (dtype == DType::kUInt64) return std::to_string(one.data<uint64_t>()[0]);
  if (is_integer(dtype)) return std::to_string(to_vector<int64_t>(one)[0]);
  if (is_float(dtype)) return fmt::format("{:.6g}", to_vector<double>(one)[0]);
  const DType part = dtype == DType::kComplex64 ? DType::kFloat32 : DType::kFloat64;
  const std::vector<double> parts = to_vector<double>(Tensor::borrow(part, {2}, one.bytes()));
  return fmt::format("{:.6g}{:+.6g}j", parts[0], parts[1]);
}

std::string weight_text(const Weight& weight) {
  const std::string type = describe(weight.dtype(), weight.shape());
  return weight.size() > kMostListed ? type : type + " " + elements_text(weight.tensor(), kMostListed);
}

std::string content_text(const Attribute& attribute) {
  if (const auto* integer = attribute.get<int64_t>()) return std::to_string(*integer);
  if (const auto* real = attribute.get<float>()) return fmt::format("{}", *real);
  if (const auto* string = attribute.get<std::string>()) return quoted_text(*string);
  if (const auto* weight = attribute.get<WeightPtr>()) return weight_text(**weight);
  if (const auto* type = attribute.get<Type>()) return type->text();
  if (const auto* reference = attribute.get<Attribute::Reference>()) return "@" + reference->name;
  if (const auto* list = attribute.get<Ints>()) {
    return list_text(list->size(), kMostListed, [&](size_t i) { return std::to_string((*list)[i]); });
  }
  if (const auto* list = attribute.get<std::vector<float>>()) {
    return list_text(list->size(), kMostListed, [&](size_t i) { return fmt::format("{}", (*list)[i]); });
  }
  if (const auto* list = attribute.get<std::vector<std::string>>()) {
    return list_text(list->size(), kMostListed, [&](size_t i) { return quoted_text((*list)[i]); });
  }
  return "<unread>";
}

std::string attribute_text(const Attribute& attribute) { return attribute.name + "=" + to_text(attribute); }

/// Writes one block, and those within it, at a fixed indentation.
class Printer {
 public:
  Printer(const Block& block, std::string& text, const Printer* outer = nullptr)
      : block_(block),
        text_(text),
        names_(block, outer != nullptr ? &outer->names_ : nullptr),
        indent_(outer != nullptr ? outer->indent_ + 4 : 0) {}

  void print(const std::string& title) const {
    line(0, title + " {");
    for (const Value* input : block_.inputs()) {
      line(2, "input " + typed(input) + (input->weight() ? " = " + weight_text(*input->weight()) : ""));
    }
    for (const Value* constant : block_.constants()) {
      line(2, fmt::format("const %{} = {}", names_.of(constant), weight_text(*constant->weight())));
    }
    for (const Node* node : block_.nodes()) print(*node);
    for (size_t i = 0; i < block_.outputs().size(); ++i) {
      const Value* value = block_.outputs()[i];
      const bool is_alias = block_.owner() == nullptr && names_.of_output(i) != names_.of(value);
      line(2, "output " + name(value) + (is_alias ? " as %" + names_.of_output(i) : ""));
    }
    line(0, "}");
  }

 private:
  void line(size_t indent, std::string_view content) const {
    text_.append(indent_ + indent, ' ').append(printable(content)) += '\n';
  }

  std::string name(const Value* value) const { return value != nullptr ? "%" + names_.of(value) : "_"; }

  std::string typed(const Value* value) const {
    if (value == nullptr) return name(value);
    const Type& type = value->type == Type() && value->declared ? value->declared->type : value->type;
    return type == Type() ? name(value) : name(value) + ": " + type.text();
  }

  void print(const Node& node) const {
    const size_t inputs = node.inputs().size();
    const std::string results = join(node.outputs().size(), [&](size_t i) { return typed(node.output(i)); });
    const std::string arguments = join(inputs + node.attributes.size(), [&](size_t i) {
      return i < inputs ? name(node.input(i)) : attribute_text(node.attributes[i - inputs]);
    });
    line(2, fmt::format("{}{}{}({}){}{}", results, results.empty() ? "" : " = ", qualified_name(node.op),
                        arguments, node.name.empty() ? "" : "  # ", node.name));
    for (const Body& body : node.bodies()) Printer(*body.block, text_, this).print(body.name);
  }

  const Block& block_;
  std::string& text_;
  UniqueNames names_;
  size_t indent_;
};

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view before = text;
    const std::optional<char32_t> code = take_code_point(text);
    const std::string_view bytes = before.substr(0, before.size() - text.size());
    if (code && !is_control(*code)) {
      result += bytes;
    } else {
      for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return result;
}

std::string elements_text(const Tensor& tensor, int64_t most) {
  if (tensor.rank() == 0) return element_text(tensor, 0);
  return list_text(tensor.size(), most, [&](size_t i) { return element_text(tensor, i); });
}

std::string qualified_name(const OpId& op) {
  const std::string name = op.domain.empty() ? op.type : op.domain + "::" + op.type;
  return op.overload.empty() ? name : name + ":" + op.overload;
}

std::string to_text(const Attribute& attribute) { return content_text(attribute); }

std::string to_text(const Block& block) {
  std::string text;
  Printer(block, text).print(block.name.empty() ? "graph" : "graph " + block.name);
  return text;
}

std::string to_text(const Model& model) {
  const std::vector<Opset>& opsets = model.info.opsets;
  const std::string imports = join(opsets.size(), [&](size_t i) {
    return fmt::format("{} {}", opsets[i].domain.empty() ? "ai.onnx" : opsets[i].domain, opsets[i].version);
  });
  std::string text = fmt::format("opsets {}\n{}", printable(imports), to_text(model.main));
  for (const auto& function : model.functions) {
    const FunctionInfo& info = function->info;
    const size_t bare = info.attribute_names.size();
    const std::string attributes = join(bare + info.defaults.size(), [&](size_t i) {
      return i < bare ? info.attribute_names[i] : attribute_text(info.defaults[i - bare]);
    });
    const std::string name = qualified_name({info.domain, info.name, 0, info.overload});
    Printer(function->body, text).print(fmt::format("function {}({})", name, attributes));
  }
  return text;
}

}  // namespace tensorgraft
