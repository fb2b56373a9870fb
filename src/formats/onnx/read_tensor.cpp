#include "formats/onnx/read_tensor.h"

#include <algorithm>
#include <cstring>

#include "core/arrays/dtypes.h"
#include "core/arrays/shape.h"
#include "core/fail.h"
#include "core/memory/limits.h"
#include "formats/onnx/fields.h"
#include "formats/onnx/schema.h"
#include "formats/onnx/sparse.h"

namespace tensorgraft::onnx {
namespace {

/// What a TensorProto says, with its elements still unread.
struct TensorHeader {
  Shape shape;
  int64_t code = 0;
  std::optional<std::string_view> raw;
  bool is_external = false;
  bool is_segment = false;
  ExternalData external;
};

TensorHeader read_header(std::string_view message, NamedWeight& tensor) {
  using namespace tensor_field;
  TensorHeader header;
  for (Fields field(message); field.next();) {
    switch (field.number()) {
      case kDims:
        field.append_integers(header.shape);
        break;
      case kDataType:
        header.code = field.integer();
        break;
      case kName:
        tensor.name = field.bytes();
        break;
      case kRawData:
        header.raw = field.bytes();
        break;
      case kDataLocation:
        header.is_external = field.integer() == kExternalLocation;
        break;
      case kSegment:
        header.is_segment = true;
        break;
      case kExternalData: {
        const auto [key, value] = read_entry(field.bytes());
        if (key == "location") header.external.location = value;
        if (key == "offset") header.external.offset = value;
        if (key == "length") header.external.length = value;
        break;
      }
      case kFloatData:
      case kInt32Data:
      case kStringData:
      case kInt64Data:
      case kDoubleData:
      case kUInt64Data:
        break;
      default:
        tensor.extras += field.wire();
    }
  }
  return header;
}

Weight::Stored own(std::string bytes) {
  const FileContents contents = FileContents::of(std::move(bytes));
  return contents.share(contents.bytes());
}

void expect_count(DType dtype, const Shape& shape, size_t needed, size_t found) {
  if (needed != found) {
    fail(ErrorKind::kInvalidModel, "{} needs {} values but has {}", describe(dtype, shape), needed, found);
  }
}

/// Packed floats are laid out as raw data is, so a single run of them stays in the file.
Weight::Stored read_floats(std::string_view message, uint32_t number, const Source& source) {
  const size_t width = number == tensor_field::kFloatData ? 4 : 8;
  std::string_view first;
  std::string joined;
  for (Fields field(message); field.next();) {
    if (field.number() != number) continue;
    const std::string_view run = field.fixed_width_elements(width);
    if (first.empty()) {
      first = run;
    } else {
      if (joined.empty()) joined = first;
      joined += run;
    }
  }
  return joined.empty() ? source.model().share(first) : own(std::move(joined));
}

WeightPtr read_strings(std::string_view message, const Shape& shape) {
  std::vector<std::string> strings;
  for (Fields field(message); field.next();) {
    if (field.number() == tensor_field::kStringData) strings.emplace_back(field.bytes());
  }
  expect_count(DType::kString, shape, element_count(shape), strings.size());
  return make_weight(Tensor::of(shape, strings));
}

/// Each entry holds the bits of one element, or one byte of packed 2-bit or 4-bit elements.
WeightPtr read_integers(std::string_view message, uint32_t number, DType dtype, const Shape& shape) {
  Ints entries;
  for (Fields field(message); field.next();) {
    if (field.number() == number) field.append_integers(entries);
  }
  const int bits = bits_of(dtype);
  const int64_t count = element_count(shape);
  if (bits < 6) {
    return std::make_shared<const Weight>(dtype, shape, own({entries.begin(), entries.end()}));
  }
  expect_count(dtype, shape, count, entries.size());
  Tensor tensor(dtype, shape);
  const size_t width = size_of(dtype);
  for (int64_t i = 0; i < count; ++i) {
    int64_t entry = entries[i];
    if (dtype == DType::kBool) entry = entry != 0;
    if (bits < 8) entry &= (1 << bits) - 1;
    std::memcpy(tensor.bytes() + i * width, &entry, width);
  }
  return make_weight(std::move(tensor));
}

/// Kernels rely on a bool's being 0 or 1, which a file does not promise.
Weight::Stored normalise_bools(Weight::Stored stored) {
  const auto is_odd = [](std::byte value) { return value > std::byte{1}; };
  if (std::none_of(stored.bytes.begin(), stored.bytes.end(), is_odd)) return stored;
  std::string bytes;
  for (const std::byte value : stored.bytes) bytes += static_cast<char>(value != std::byte{0});
  return own(std::move(bytes));
}

WeightPtr read_elements(std::string_view message, const TensorHeader& header, Source& source) {
  const std::optional<DType> dtype = dtype_from_code(header.code);
  if (header.code <= 0) fail(ErrorKind::kInvalidModel, "it has no element type");
  if (!dtype) fail(ErrorKind::kUnsupported, "its element type, number {}, is unknown", header.code);
  if (header.is_segment) fail(ErrorKind::kUnsupported, "it is stored in segments, which are not supported");
  check_rank(header.shape.size());

  const auto from_stored = [&](Weight::Stored stored) {
    if (*dtype == DType::kBool) stored = normalise_bools(std::move(stored));
    return std::make_shared<const Weight>(*dtype, header.shape, std::move(stored));
  };
  const size_t size = raw_size(*dtype, element_count(header.shape));
  if (header.is_external) return from_stored(source.external(header.external, size));
  if (header.raw && !header.raw->empty()) return from_stored(source.model().share(*header.raw));
  switch (*dtype) {
    case DType::kFloat32:
    case DType::kComplex64:
      return from_stored(read_floats(message, tensor_field::kFloatData, source));
    case DType::kFloat64:
    case DType::kComplex128:
      return from_stored(read_floats(message, tensor_field::kDoubleData, source));
    case DType::kString:
      return read_strings(message, header.shape);
    case DType::kInt64:
      return read_integers(message, tensor_field::kInt64Data, *dtype, header.shape);
    case DType::kUInt32:
    case DType::kUInt64:
      return read_integers(message, tensor_field::kUInt64Data, *dtype, header.shape);
    default:
      return read_integers(message, tensor_field::kInt32Data, *dtype, header.shape);
  }
}

/// Throws the error that is being handled again, with the tensor's name.
[[noreturn]] void blame(std::string_view name, const Error& error) {
  if (dynamic_cast<const Malformed*>(&error) != nullptr) throw;
  const ErrorKind kind =
      error.kind() == ErrorKind::kInvalidArgument ? ErrorKind::kInvalidModel : error.kind();
  if (name.empty()) fail(kind, "an unnamed tensor: {}", error.what());
  fail(kind, "tensor '{}': {}", name, error.what());
}

}  // namespace

size_t raw_size(DType dtype, int64_t count) {
  const int bits = bits_of(dtype);
  return bits < 8 ? divide_up(count * bits, 8) : count * (bits / 8);
}

NamedWeight read_tensor(std::string_view message, Source& source) {
  NamedWeight tensor;
  const TensorHeader header = read_header(message, tensor);
  try {
    tensor.weight = read_elements(message, header, source);
  } catch (const Error& error) {
    blame(tensor.name, error);
  }
  return tensor;
}

NamedWeight read_sparse_tensor(std::string_view message, Source& source, bool is_initializer) {
  NamedWeight tensor;
  WeightPtr indices;
  Shape shape;
  for (Fields field(message); field.next();) {
    if (field.number() == sparse_field::kValues) tensor = read_tensor(field.bytes(), source);
    if (field.number() == sparse_field::kIndices) indices = read_tensor(field.bytes(), source).weight;
    if (field.number() == sparse_field::kDims) field.append_integers(shape);
  }
  if (!tensor.weight) fail(ErrorKind::kInvalidModel, "a sparse tensor has no values");
  try {
    tensor.weight = densify({tensor.weight, indices, is_initializer}, shape, source.inflation());
  } catch (const Error& error) {
    blame(tensor.name, error);
  }
  return tensor;
}

}  // namespace tensorgraft::onnx
