#include "formats/tensorflow/graph_def.h"

#include <charconv>

#include "core/fail.h"
#include "core/memory/limits.h"

namespace tensorgraft::tensorflow {
namespace {

// Field numbers, from TensorFlow's .proto files.
namespace graph_field {
enum : uint32_t { kNode = 1, kLibrary = 2, kVersions = 4 };
}
namespace function_field {
enum : uint32_t {
  kFunction = 1,
  kSignature = 1,
  kName = 1,
  kArgument = 2,
  kResult = 3,
  kNode = 3,
  kReturn = 4,
  kEffect = 6
};
}
namespace version_field {
enum : uint32_t { kProducer = 1 };
}
namespace node_field {
enum : uint32_t { kName = 1, kOp = 2, kInput = 3, kAttribute = 5 };
}
namespace entry_field {
enum : uint32_t { kKey = 1, kValue = 2 };
}
namespace value_field {
enum : uint32_t { kList = 1, kString, kInt, kFloat, kBool, kType, kShape, kTensor, kFunction = 10 };
}
namespace shape_field {
enum : uint32_t { kSize = 1, kDim = 2, kUnknownRank = 3 };
}

constexpr std::pair<int64_t, DType> kElementTypes[] = {
    {1, DType::kFloat32},     {2, DType::kFloat64},  {3, DType::kInt32},     {4, DType::kUInt8},
    {5, DType::kInt16},       {6, DType::kInt8},     {7, DType::kString},    {8, DType::kComplex64},
    {9, DType::kInt64},       {10, DType::kBool},    {14, DType::kBFloat16}, {17, DType::kUInt16},
    {18, DType::kComplex128}, {19, DType::kFloat16}, {22, DType::kUInt32},   {23, DType::kUInt64},
};

/// As in protobuf, the last occurrence counts.
std::optional<Fields> find_field(std::string_view message, uint32_t number) {
  std::optional<Fields> found;
  for (Fields field(message); field.next();) {
    if (field.number() == number) found = field;
  }
  return found;
}

int64_t integer_field(std::string_view message, uint32_t number) {
  const std::optional<Fields> field = find_field(message, number);
  return field ? field->integer() : 0;
}

std::string_view bytes_field(std::string_view message, uint32_t number) {
  const std::optional<Fields> field = find_field(message, number);
  return field ? field->bytes() : std::string_view();
}

}  // namespace

TensorName TensorName::parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  if (colon == std::string_view::npos) return {text};
  TensorName name{text.substr(0, colon)};
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data() + colon + 1, end, name.index);
  return error == std::errc() && stop == end ? name : TensorName{text};
}

std::string TensorName::text() const {
  return index == 0 ? std::string(node) : fmt::format("{}:{}", node, index);
}

NodeDef::NodeDef(std::string_view message) {
  using namespace node_field;
  for (Fields field(message); field.next();) {
    if (field.number() == kName) name = field.bytes();
    if (field.number() == kOp) op = field.bytes();
    if (field.number() == kInput) {
      const std::string_view input = field.bytes();
      input.starts_with('^') ? control_inputs.push_back(input.substr(1))
                             : inputs.push_back(TensorName::parse(input));
    }
    if (field.number() == kAttribute) {
      const std::string_view entry = field.bytes();
      attributes_[bytes_field(entry, entry_field::kKey)] = bytes_field(entry, entry_field::kValue);
    }
  }
  if (name.empty() || op.empty()) throw Malformed("a node lacks its name or its operator");
}

Fields NodeDef::attribute(std::string_view key, uint32_t field, std::string_view kind) const {
  if (!has(key)) fail(ErrorKind::kInvalidModel, "it lacks the attribute '{}'", key);
  const std::optional<Fields> found = find_field(attributes_.at(key), field);
  if (!found) fail(ErrorKind::kInvalidModel, "its attribute '{}' must be {}", key, kind);
  return *found;
}

int64_t NodeDef::get_int(std::string_view key, std::optional<int64_t> fallback) const {
  return fallback && !has(key) ? *fallback : attribute(key, value_field::kInt, "an integer").integer();
}

bool NodeDef::get_bool(std::string_view key, bool fallback) const {
  return has(key) ? attribute(key, value_field::kBool, "a bool").integer() != 0 : fallback;
}

float NodeDef::get_float(std::string_view key, float fallback) const {
  return has(key) ? attribute(key, value_field::kFloat, "a float").real() : fallback;
}

std::string_view NodeDef::get_string(std::string_view key, std::optional<std::string_view> fallback) const {
  return fallback && !has(key) ? *fallback : attribute(key, value_field::kString, "a string").bytes();
}

DType NodeDef::get_type(std::string_view key, std::optional<DType> fallback) const {
  if (fallback && !has(key)) return *fallback;
  return element_type(attribute(key, value_field::kType, "a type").integer());
}

Ints NodeDef::get_ints(std::string_view key) const {
  Ints values;
  if (!has(key) || attributes_.at(key).empty()) return values;
  for (Fields field(attribute(key, value_field::kList, "a list").bytes()); field.next();) {
    if (field.number() == value_field::kInt) field.append_integers(values);
  }
  return values;
}

std::optional<Ints> NodeDef::get_shape(std::string_view key) const {
  return has(key) ? read_shape(attribute(key, value_field::kShape, "a shape").bytes()) : std::nullopt;
}

std::string_view NodeDef::get_tensor(std::string_view key) const {
  return attribute(key, value_field::kTensor, "a tensor").bytes();
}

std::multimap<std::string_view, std::string_view> NodeDef::functions() const {
  constexpr uint32_t kListedFunction = 9;
  std::multimap<std::string_view, std::string_view> found;
  for (const auto& [key, value] : attributes_) {
    if (const std::optional<Fields> one = find_field(value, value_field::kFunction))
      found.emplace(key, bytes_field(one->bytes(), function_field::kName));
    for (Fields field(bytes_field(value, value_field::kList)); field.next();) {
      if (field.number() == kListedFunction)
        found.emplace(key, bytes_field(field.bytes(), function_field::kName));
    }
  }
  return found;
}

FunctionDef::FunctionDef(std::string_view message) {
  using namespace function_field;
  std::map<std::string_view, std::string_view> returned;
  for (Fields field(message); field.next();) {
    if (field.number() == kNode) nodes.emplace_back(field.bytes());
    if (field.number() == kReturn)
      returned[bytes_field(field.bytes(), entry_field::kKey)] =
          bytes_field(field.bytes(), entry_field::kValue);
    if (field.number() == kEffect) effects.push_back(bytes_field(field.bytes(), entry_field::kValue));
    check_node_count(nodes.size());
  }
  for (Fields field(bytes_field(message, kSignature)); field.next();) {
    if (field.number() == kArgument) arguments.push_back(bytes_field(field.bytes(), kName));
    if (field.number() == kResult)
      results.push_back(TensorName::parse(returned[bytes_field(field.bytes(), kName)]));
  }
}

GraphDef::GraphDef(std::string_view message) {
  for (Fields field(message); field.next();) {
    if (field.number() == graph_field::kNode) nodes.emplace_back(field.bytes());
    check_node_count(nodes.size());
    if (field.number() == graph_field::kVersions)
      producer = integer_field(field.bytes(), version_field::kProducer);
    if (field.number() != graph_field::kLibrary) continue;
    for (Fields entry(field.bytes()); entry.next();) {
      using namespace function_field;
      if (entry.number() == kFunction)
        functions[bytes_field(bytes_field(entry.bytes(), kSignature), kName)] = entry.bytes();
    }
  }
}

std::optional<Ints> read_shape(std::string_view message) {
  using namespace shape_field;
  if (integer_field(message, kUnknownRank) != 0) return std::nullopt;
  Ints shape;
  for (Fields field(message); field.next();) {
    if (field.number() != kDim) continue;
    shape.push_back(integer_field(field.bytes(), kSize));
    if (shape.back() < -1) fail(ErrorKind::kInvalidModel, "its shape has the size {}", shape.back());
    check_rank(shape.size());
  }
  return shape;
}

DType element_type(int64_t code) {
  for (const auto& [number, dtype] : kElementTypes) {
    if (number == code) return dtype;
  }
  constexpr int64_t kResource = 20;
  if (code == kResource) {
    fail(ErrorKind::kUnsupported,
         "it is a resource: the graph still has variables, so freeze it with "
         "convert_variables_to_constants_v2");
  }
  fail(ErrorKind::kUnsupported, "TensorFlow's element type number {} is not supported", code);
}

}  // namespace tensorgraft::tensorflow
