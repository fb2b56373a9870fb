#pragma once

#include <string>
#include <string_view>

#include "tensorgraft/tensor.h"

namespace tensorgraft::npy {

/// The start of an .npy file.
struct Header {
  std::string descr;  ///< NumPy's name for the element type, such as "<f4".
  bool is_fortran_order = false;
  Shape shape;
};

/// Takes the header off the front of `bytes`. Errors read as a predicate of the file: "is truncated".
Header take_header(std::string_view& bytes);

std::string encode_header(const Header& header);

}  // namespace tensorgraft::npy
