#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensorgraft {

/// The end of a message about an unknown name: "; the nearest are 'a', 'b' and 'c'". Empty without names.
std::string nearest_names(std::string_view wanted, std::vector<std::string> names);

/// "a, b and c". A long list ends in "and 12 more".
std::string listed(const std::vector<std::string>& items);

}  // namespace tensorgraft
