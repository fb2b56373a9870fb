#pragma once

#include <string_view>

#include "tensorgraft/batching.h"
#include "tensorgraft/compare.h"
#include "tensorgraft/custom.h"
#include "tensorgraft/devices.h"
#include "tensorgraft/dtype.h"
#include "tensorgraft/edit.h"
#include "tensorgraft/error.h"
#include "tensorgraft/generate.h"
#include "tensorgraft/graph.h"
#include "tensorgraft/handles.h"
#include "tensorgraft/load_options.h"
#include "tensorgraft/maps.h"
#include "tensorgraft/occurrences.h"
#include "tensorgraft/opset.h"
#include "tensorgraft/optimize.h"
#include "tensorgraft/quantize.h"
#include "tensorgraft/session.h"
#include "tensorgraft/tensor.h"

namespace tensorgraft {

/// The library's version, as "major.minor.patch".
std::string_view version();

}  // namespace tensorgraft
