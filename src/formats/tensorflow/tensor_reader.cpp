#include "formats/tensorflow/tensor_reader.h"

#include <cstring>

#include "core/fail.h"
#include "formats/tensorflow/graph_def.h"
#include "ops/onnx/movement/element_moves.h"

namespace tensorgraft::tensorflow {
namespace {

enum : uint32_t {
  kType = 1,
  kShape = 2,
  kContent = 4,
  kFloats = 5,
  kDoubles = 6,
  kInts = 7,
  kStrings = 8,
  kComplexFloats = 9,
  kInt64s = 10,
  kBools = 11,
  kComplexDoubles = 12,
  kHalves = 13,
  kUInt32s = 16,
  kUInt64s = 17,
};

/// The field that lists a type's values, and the width of its entries; 0 for varints.
struct Listing {
  uint32_t field;
  size_t width = 0;
};

Listing listing_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat32:
      return {kFloats, 4};
    case DType::kFloat64:
      return {kDoubles, 8};
    case DType::kComplex64:
      return {kComplexFloats, 4};
    case DType::kComplex128:
      return {kComplexDoubles, 8};
    case DType::kFloat16:
    case DType::kBFloat16:
      return {kHalves};
    case DType::kInt64:
      return {kInt64s};
    case DType::kUInt32:
      return {kUInt32s};
    case DType::kUInt64:
      return {kUInt64s};
    case DType::kBool:
      return {kBools};
    default:
      return {kInts};
  }
}

/// The listed values, as they lie in memory.
std::string listed_bytes(std::string_view message, DType dtype) {
  const auto [number, width] = listing_of(dtype);
  std::string bytes;
  Ints integers;
  for (Fields field(message); field.next();) {
    if (field.number() != number) continue;
    if (width > 0) {
      bytes += field.fixed_width_elements(width);
    } else {
      field.append_integers(integers);
    }
  }
  for (int64_t integer : integers) {
    if (dtype == DType::kBool) integer = integer != 0;
    bytes.append(reinterpret_cast<const char*>(&integer), size_of(dtype));
  }
  if (bytes.size() % size_of(dtype) != 0) throw Malformed("a list of complex numbers is cut short");
  return bytes;
}

std::vector<std::string> listed_strings(std::string_view message) {
  std::vector<std::string> strings;
  for (Fields field(message); field.next();) {
    if (field.number() == kStrings) strings.emplace_back(field.bytes());
  }
  return strings;
}

/// A list of values may stop early, and its last one then fills the tensor.
void count_repeats(DType dtype, const Shape& shape, size_t listed, size_t width, Inflation& inflation) {
  const int64_t missing = element_count(shape) - static_cast<int64_t>(listed);
  if (missing < 0) fail(ErrorKind::kInvalidModel, "{} cannot hold {} values", describe(dtype, shape), listed);
  inflation.take(static_cast<double>(missing) * static_cast<double>(width));
}

}  // namespace

WeightPtr read_tensor(std::string_view message, const FileContents& file, Inflation& inflation) {
  int64_t code = 0;
  std::optional<Shape> known = Shape();
  std::string_view content;
  for (Fields field(message); field.next();) {
    if (field.number() == kType) code = field.integer();
    if (field.number() == kShape) known = read_shape(field.bytes());
    if (field.number() == kContent) content = field.bytes();
  }
  if (!known) fail(ErrorKind::kInvalidModel, "its tensor has no rank");
  const Shape& shape = *known;
  const DType dtype = element_type(code);

  if (!content.empty()) {
    auto weight = std::make_shared<const Weight>(dtype, shape, file.share(content));
    if (dtype != DType::kBool) return weight;
    // Kernels rely on a bool's being 0 or 1, which a file does not promise.
    return make_weight(Tensor::of(shape, std::vector<bool>(content.begin(), content.end())));
  }
  if (dtype == DType::kString) {
    std::vector<std::string> strings = listed_strings(message);
    const std::string last = strings.empty() ? "" : strings.back();
    count_repeats(dtype, shape, strings.size(), sizeof(std::string) + last.size(), inflation);
    strings.resize(element_count(shape), last);
    return make_weight(Tensor::of(shape, strings));
  }
  const std::string listed = listed_bytes(message, dtype);
  const size_t width = size_of(dtype);
  const auto count = static_cast<int64_t>(listed.size() / width);
  count_repeats(dtype, shape, count, width, inflation);
  Tensor tensor = Tensor::zeros(dtype, shape);
  if (count > 0) {
    std::memcpy(tensor.bytes(), listed.data(), listed.size());
    std::byte* const rest = tensor.bytes() + listed.size();
    fill_elements(dtype, rest - width, rest, tensor.size() - count);
  }
  return make_weight(std::move(tensor));
}

}  // namespace tensorgraft::tensorflow
