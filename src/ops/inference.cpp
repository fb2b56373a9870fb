#include "ops/inference.h"

#include "core/arrays/convert.h"
#include "core/arrays/dtypes.h"
#include "ir/validate.h"
#include "ops/expansion.h"

namespace tensorgraft {
namespace {

/// The longest such list is that of a Split.
constexpr int64_t kLongestList = 1 << 20;

}  // namespace

Inference::Inference(const Call& call, std::span<const Type* const> operands, Lookup lookup)
    : Call(call), operands_(operands), lookup_(lookup), outputs_(call.output_count()) {}

const Type& Inference::type(size_t input) const {
  if (!has_input(input)) fail(ErrorKind::kInvalidModel, "{} needs input {}", op().type, input);
  return *operands_[input];
}

DType Inference::dtype(size_t input) const {
  if (type(input).dtype == DType::kUndefined) throw Undetermined();
  return type(input).dtype;
}

const Dims& Inference::shape(size_t input) const {
  const std::optional<Dims>& shape = type(input).shape;
  if (!shape) throw Undetermined();
  return *shape;
}

const Dims& Inference::shape_of_rank(size_t input, int rank) const {
  if (this->rank(input) != rank) fail("input {} must have rank {} but is {}", input, rank, describe(input));
  return shape(input);
}

std::optional<Tensor> Inference::constant(size_t input) const {
  const Type& known = type(input);
  if (known.contents && known.is_static() && all_constant(*known.contents)) {
    return convert(Tensor::of(to_ints(*known.shape), to_ints(*known.contents)), known.dtype);
  }
  Tensor tensor = lookup_(input);
  if (!tensor.defined()) return std::nullopt;
  return tensor;
}

std::optional<Dims> Inference::contents(size_t input) const {
  if (type(input).contents) return type(input).contents;
  const Tensor tensor = lookup_(input);
  if (!tensor.defined()) return std::nullopt;
  if (!is_integer(tensor.dtype()) && tensor.dtype() != DType::kBool) return std::nullopt;
  return to_dims(convert(tensor, DType::kInt64).data<int64_t>());
}

Dims Inference::dims(size_t input) const {
  if (!is_integer(dtype(input)) && dtype(input) != DType::kBool) {
    fail("input {} must hold integers but is {}", input, describe(input));
  }
  if (type(input).is_static() && product(shape(input)).value() > kLongestList) {
    fail("input {} is {}, and the limit for a list of sizes or axes is {}", input, describe(input),
         kLongestList);
  }
  if (std::optional<Dims> known = contents(input)) return std::move(*known);
  const int64_t count = product(shape(input)).value();
  if (count > kMostTracked) throw Undetermined();
  Dims unknowns;
  for (int64_t i = 0; i < count; ++i) unknowns.push_back(Dim::unknown_integer());
  return unknowns;
}

Ints Inference::ints(size_t input) const { return to_ints(dims(input)); }

Type& Inference::output(size_t index) { return index < outputs_.size() ? outputs_[index] : unwanted_; }

void Inference::set_output(size_t index, DType dtype, Dims shape) {
  output(index) = Type::of(dtype, std::move(shape));
}

void same_as_input(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  in.output().shape = in.type(0).shape;
}

Dims broadcast_shapes(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  for (size_t i = 1; i <= std::min(a.size(), b.size()); ++i) {
    const Dim& x = a[a.size() - i];
    const Dim& y = b[b.size() - i];
    const std::optional<Dim> size = broadcast(x, y);
    if (!size) {
      fail("cannot broadcast {} with {}: sizes {} and {} differ", to_string(a), to_string(b), x.text(),
           y.text());
    }
    result[result.size() - i] = *size;
  }
  return result;
}

void run_inference(Inference& in) {
  try {
    in.op().infer_function != nullptr ? in.op().infer_function(in) : infer_by_expansion(in);
  } catch (const Undetermined&) {
    // What was set before the throw stands.
  }
  for (const Type& output : in.outputs()) check_limits(output);
}

}  // namespace tensorgraft
