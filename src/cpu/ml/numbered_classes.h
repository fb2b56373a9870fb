#pragma once

#include "rewrite/driver.h"

namespace tensorgraft {

/// No step can write strings. So models whose classes have names get numbers for them, and a Gather names the
/// result.
Rule numbered_classes();

}  // namespace tensorgraft
