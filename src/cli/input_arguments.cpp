#include "cli/input_arguments.h"

#include <algorithm>
#include <charconv>

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "core/fail.h"
#include "formats/file_contents.h"
#include "formats/npy/npy.h"
#include "formats/npy/npz.h"

namespace tensorgraft::cli {
namespace {

const ValueInfo* find_input(const std::vector<ValueInfo>& inputs, std::string_view name) {
  const auto found =
      std::find_if(inputs.begin(), inputs.end(), [&](const ValueInfo& input) { return input.name == name; });
  return found != inputs.end() ? &*found : nullptr;
}

std::vector<std::string> required_names(const std::vector<ValueInfo>& inputs) {
  std::vector<std::string> names;
  for (const ValueInfo& input : inputs) {
    if (!input.has_default) names.push_back(input.name);
  }
  return names;
}

/// The position of the '=' that ends a name, if any. Names and paths may have their own.
size_t name_end(const std::string& argument, const std::vector<ValueInfo>& inputs) {
  for (size_t at = argument.find('='); at != std::string::npos; at = argument.find('=', at + 1)) {
    if (find_input(inputs, argument.substr(0, at)) != nullptr) return at;
  }
  std::error_code error;
  return std::filesystem::exists(argument, error) ? std::string::npos : argument.find('=');
}

/// Whether the arrays are those of `numpy.savez(file, x, y)`, which makes up their names.
bool are_unnamed(const NamedTensors& arrays, const std::vector<ValueInfo>& inputs) {
  for (size_t i = 0; i < arrays.size(); ++i) {
    const std::string& name = arrays[i].first;
    if (name != fmt::format("arr_{}", i) || find_input(inputs, name) != nullptr) return false;
  }
  return !arrays.empty();
}

NamedTensors read_argument(const std::string& argument, const std::vector<ValueInfo>& inputs) {
  const size_t end = name_end(argument, inputs);
  const std::string path = end == std::string::npos ? argument : argument.substr(end + 1);
  Tensor tensor;
  if (has_extension(path, ".npz")) {
    NamedTensors arrays = read_npz(path);
    if (!are_unnamed(arrays, inputs)) {
      if (end != std::string::npos) fail("{} names its own arrays, so give it without a name", path);
      return arrays;
    }
    if (arrays.size() > 1) {
      fail("the {} arrays in {} have no names; write it with numpy.savez(file, NAME=array, ...)",
           arrays.size(), path);
    }
    tensor = std::move(arrays[0].second);
  } else {
    tensor = read_npy(path);
  }
  if (end != std::string::npos) return {{argument.substr(0, end), std::move(tensor)}};
  const std::vector<std::string> names = required_names(inputs);
  if (names.size() != 1) {
    fail("the model has {} inputs, so say which one {} is for: NAME={}", names.size(), path, path);
  }
  return {{names[0], std::move(tensor)}};
}

/// An .npy file cannot hold bfloat16 or a narrower type, so any type of the same kind stands in for those.
Tensor as_input_type(const Tensor& tensor, const ValueInfo* input) {
  if (input == nullptr || input->dtype == DType::kUndefined || is_numpy_type(input->dtype)) return tensor;
  const bool is_same_kind = is_float(input->dtype) ? is_float(tensor.dtype()) : is_integer(tensor.dtype());
  return is_same_kind ? convert(tensor, input->dtype) : tensor;
}

Shape parse_sizes(std::string_view text, const std::string& argument, std::string_view flag) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  Shape shape;
  while (!text.empty()) {
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    text.remove_prefix(end - text.data());
    const bool is_separated = text.empty() || (text.size() > 1 && (text[0] == ',' || text[0] == 'x'));
    if (error != std::errc() || shape.back() < 0 || !is_separated) {
      fail("{} {} must give sizes of 0 or more, as in x=1,3,224,224 or batch=8", flag, argument);
    }
    text.remove_prefix(std::min(text.find_first_not_of(' ', 1), text.size()));
  }
  return shape;
}

/// Cuts each argument at the commas that end a list of sizes. Any other comma is part of a name or a list.
std::vector<std::string> separated(const std::vector<std::string>& arguments) {
  std::vector<std::string> pieces;
  for (std::string rest : arguments) {
    for (size_t equals = rest.find('='); equals != std::string::npos;) {
      const size_t next = rest.find('=', equals + 1);
      const size_t name = rest.find_first_not_of("0123456789x,[] ", equals + 1);
      const size_t comma = next == std::string::npos ? next : rest.rfind(',', name);
      if (comma == std::string::npos || comma < equals) {
        equals = next;
        continue;
      }
      pieces.push_back(rest.substr(0, comma));
      rest.erase(0, rest.find_first_not_of(' ', comma + 1));
      equals = rest.find('=');
    }
    pieces.push_back(rest);
  }
  return pieces;
}

}  // namespace

Feeds read_inputs(const std::vector<std::string>& arguments, const std::vector<ValueInfo>& inputs) {
  Feeds feeds;
  for (const std::string& argument : arguments) {
    for (const auto& [name, tensor] : read_argument(argument, inputs)) {
      if (!feeds.emplace(name, as_input_type(tensor, find_input(inputs, name))).second) {
        fail("input '{}' is given twice", name);
      }
    }
  }
  return feeds;
}

Option shape_option(std::vector<std::string>* target) {
  return {"--shape", "NAME=SIZES", "A dimension's size (batch=8) or a made-up input's shape (x=1,3,224,224)",
          target};
}

std::map<std::string, Shape> parse_shapes(const std::vector<std::string>& arguments, std::string_view flag) {
  std::map<std::string, Shape> shapes;
  for (const std::string& argument : separated(arguments)) {
    const size_t end = argument.rfind('=');
    if (end == std::string::npos || end == 0) {
      fail("{} {} must name an input or a dimension, as in x=1,3,224,224 or batch=8", flag, argument);
    }
    const std::string name = argument.substr(0, end);
    if (!shapes.emplace(name, parse_sizes(std::string_view(argument).substr(end + 1), argument, flag))
             .second) {
      fail("{} gives '{}' twice", flag, name);
    }
  }
  return shapes;
}

}  // namespace tensorgraft::cli
