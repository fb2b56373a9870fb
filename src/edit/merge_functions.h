#pragma once

#include <vector>

#include "ir/model.h"

namespace tensorgraft {

/// Gives `to` the functions of `from`. Two of one name become one if they are the same, down to what they
/// call. Otherwise one gets another name, and its calls in either model follow.
///
/// `to` already imports the operator sets of both, and `earlier` are those that it had alone.
void merge_functions(Model& from, Model& to, const std::vector<Opset>& earlier);

}  // namespace tensorgraft
