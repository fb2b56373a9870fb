#include "ir/type.h"

#include "core/arrays/dtypes.h"

namespace tensorgraft {

Type Type::of(const Datum& datum) {
  if (datum.is_tensor()) return of(datum.dtype(), to_dims(datum.tensor().shape()));
  return {.dtype = datum.dtype(), .is_sequence = datum.is_sequence(), .is_optional = datum.is_none()};
}

std::string Type::text() const {
  std::string text = dtype == DType::kUndefined ? "?" : std::string(name_of(dtype));
  text += shape ? to_string(*shape) : "[...]";
  if (is_sequence) text = "sequence<" + text + ">";
  return is_optional ? "optional<" + text + ">" : text;
}

bool is_tracked(DType dtype, int64_t size) {
  return size <= kMostTracked && (dtype == DType::kBool || (is_integer(dtype) && dtype != DType::kUInt64));
}

Type either(const Type& a, const Type& b) {
  Type type;
  type.dtype = a.dtype == DType::kUndefined ? b.dtype : a.dtype;
  type.is_sequence = a.is_sequence || b.is_sequence;
  type.is_optional = a.is_optional || b.is_optional;
  if (a.shape && a.rank() == b.rank()) {
    type.shape = a.shape;
    for (int axis = 0; axis < a.rank(); ++axis) {
      if ((*a.shape)[axis] != (*b.shape)[axis]) (*type.shape)[axis] = Dim::unknown();
    }
  }
  if (a.shape == b.shape && a.contents == b.contents) type.contents = a.contents;
  return type;
}

}  // namespace tensorgraft
