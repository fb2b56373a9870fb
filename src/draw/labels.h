#pragma once

#include <string>
#include <string_view>

#include "draw/diagram.h"

namespace tensorgraft::draw {

/// The text as XML or HTML that shows it, with control characters written out.
std::string markup(std::string_view text);

/// At most `most` characters: the end of the text, which is where names differ, after an ellipsis.
std::string shortened(std::string_view text, size_t most);

/// "1.25 ms, 12%", or "12% of the error".
std::string share_text(double cost, const Diagram& diagram);

}  // namespace tensorgraft::draw
