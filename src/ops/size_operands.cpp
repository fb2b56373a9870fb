#include "ops/size_operands.h"

namespace tensorgraft {

std::optional<Dims> list_operand(const Inference& in, std::string_view name, size_t input, int input_since) {
  if (in.version() < input_since)
    return in.has(name) ? std::optional(to_dims(in.get_ints(name))) : std::nullopt;
  if (in.has(name)) {
    fail(ErrorKind::kInvalidModel,
         "'{}' is an input of {} from version {} on, but this node of version {} has it as an attribute",
         name, in.op().type, input_since, in.version());
  }
  return in.has_input(input) ? std::optional(in.dims(input)) : std::nullopt;
}

const Dim& requested_size(const Dim& size, std::string_view what) {
  if (size.is_constant() && size.value() < 0) fail("{} cannot be negative but is {}", what, size.value());
  return size;
}

void keep_type_and_rank(Inference& in) {
  in.output().dtype = in.type(0).dtype;
  // Unknowns cost an allocation each, so they are made only where inference may stop short.
  bool may_stop = false;
  for (size_t i = 1; i < in.input_count(); ++i) {
    if (in.has_input(i))
      may_stop = may_stop || !in.type(i).is_static() || product(in.shape(i)).value() > kMostTracked;
  }
  if (may_stop) in.output().shape = unknown_dims(in.rank(0));
}

}  // namespace tensorgraft
