#pragma once

#include <string_view>

namespace tensorgraft::fuzz {

enum class Outcome { kNotRead, kNotRun, kRan };

/// Does with a model what a user would: reads it, prints it, runs it on both engines, optimises and saves it.
/// Any `Error` is a proper end. Another exception is a fault, and gets out.
Outcome exercise_model(std::string_view bytes);

}  // namespace tensorgraft::fuzz
