#include "cli/import_arguments.h"

#include <algorithm>
#include <charconv>

#include "core/arrays/dtypes.h"
#include "core/fail.h"

namespace tensorgraft::cli {
namespace {

[[noreturn]] void refuse(const std::string& argument) {
  fail(
      "--tf-input {} must give a type, a shape or both, as in x=int32, x=[1,?] or x=float32[batch,224,224,3]",
      argument);
}

Dimension parse_dimension(std::string_view text, const std::string& argument) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  if (text.empty()) refuse(argument);
  if (text == "?") return "";
  if (text[0] != '-' && (text[0] < '0' || text[0] > '9')) return std::string(text);
  int64_t size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || end != text.data() + text.size()) refuse(argument);
  return size;
}

std::vector<Dimension> parse_dimensions(std::string_view text, const std::string& argument) {
  if (!text.ends_with(']')) refuse(argument);
  text = text.substr(1, text.size() - 2);
  std::vector<Dimension> shape;
  for (size_t start = 0; !text.empty() && start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    shape.push_back(parse_dimension(text.substr(start, end - start), argument));
    start = end + 1;
  }
  return shape;
}

}  // namespace

LoadOptions command_load_options(bool allow_newer_opset) {
  return {.mapped = true, .allow_newer_opset = allow_newer_opset};
}

Option newer_opset_option(bool* target) {
  return {"--allow-newer-opset", "", "Read an opset that is too new as the newest known", target};
}

std::vector<Option> ImportArguments::options(std::vector<Option> own) {
  own.push_back(newer_opset_option(&allow_newer_opset));
  own.push_back({"--tf-input", "NAME=TYPE",
                 "A TensorFlow input's type, shape or both: x=float32[batch,224,224,3]", &inputs});
  own.push_back(
      {"--tf-output", "NAME", "A TensorFlow graph's output (default: what nothing reads)", &outputs});
  return own;
}

LoadOptions ImportArguments::parse() const {
  LoadOptions parsed = command_load_options(allow_newer_opset);
  parsed.outputs = outputs;
  for (const std::string& argument : inputs) {
    const size_t equals = argument.find('=');
    if (equals == std::string::npos || equals == 0 || equals + 1 == argument.size()) refuse(argument);
    const std::string name = argument.substr(0, equals);
    if (parsed.input_types.contains(name) || parsed.input_shapes.contains(name)) {
      fail("--tf-input gives '{}' twice", name);
    }
    const std::string_view type = std::string_view(argument).substr(equals + 1);
    const size_t bracket = type.find('[');
    if (bracket != 0) {
      const std::optional<DType> dtype = dtype_from_name(type.substr(0, bracket));
      if (!dtype) refuse(argument);
      parsed.input_types[name] = *dtype;
    }
    if (bracket != std::string_view::npos) {
      parsed.input_shapes[name] = parse_dimensions(type.substr(bracket), argument);
    }
  }
  return parsed;
}

}  // namespace tensorgraft::cli
