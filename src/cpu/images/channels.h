#pragma once

#include "runtime/plan/step.h"

namespace tensorgraft {

/// Binds the mean or the maximum of each channel of the first input, if that is a channels-last image.
bool bind_channel_pool(Binder& binder, bool is_max);

}  // namespace tensorgraft
