#include "inputs.h"

namespace tensorgraft::python {

Datum copy_of(const Datum& datum) {
  if (!datum.is_sequence()) return datum.is_tensor() ? Datum(datum.tensor().clone()) : datum;
  std::vector<Tensor> elements;
  for (const Tensor& element : datum.sequence()) elements.push_back(element.clone());
  return {std::move(elements), datum.dtype()};
}

std::map<std::string, Shape> shapes_from(const nb::dict& shapes) {
  std::map<std::string, Shape> result;
  for (const auto [name, sizes] : shapes) {
    Shape& shape = result[text_from(name)];
    for (const nb::handle size : sizes) shape.push_back(nb::cast<int64_t>(size));
  }
  return result;
}

}  // namespace tensorgraft::python
