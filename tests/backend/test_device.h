#pragma once

namespace tensorgraft {

/// Adds the device "test", which has memory of its own and takes only some operators.
void add_test_device();

}  // namespace tensorgraft
