#pragma once

#include <string>
#include <vector>

namespace tensorgraft {

/// Runs the `tensorgraft` command on `arguments`, which leave out the program's name. It prints to the
/// process's standard streams, throws nothing, and returns the exit status.
int run_command(const std::vector<std::string>& arguments);

}  // namespace tensorgraft
