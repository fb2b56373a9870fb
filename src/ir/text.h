#pragma once

#include <string>
#include <string_view>

#include "ir/model.h"

namespace tensorgraft {

/// The graph for people to read, a node to a line, under the names that saving would give. A value shows
/// its inferred type, or if nothing is known its declared one. Large weights are not read.
std::string to_text(const Block& block);
std::string to_text(const Model& model);
/// Its content alone, shortened if it is long.
std::string to_text(const Attribute& attribute);

/// Writes control characters and bytes that are not UTF-8 as `\xNN`, so that no name from a file can break
/// a line or command a terminal.
std::string printable(std::string_view text);

/// The first `most` elements in row-major order, as in "[1, 2.5, ...]". A scalar has no brackets.
std::string elements_text(const Tensor& tensor, int64_t most);

/// "Conv", or outside the default domain "com.microsoft::Attention".
std::string qualified_name(const OpId& op);

}  // namespace tensorgraft
