#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tensorgraft {

/// Gives the file or folder to load for a model as the user named it, and may download it first.
using ModelLocator = std::function<std::string(const std::string&)>;

/// Runs the `tensorgraft` command on `arguments`, which leave out the program's name. It prints to the
/// process's standard streams, throws nothing, and returns the exit status.
int run_command(const std::vector<std::string>& arguments, const ModelLocator& locate = nullptr);

}  // namespace tensorgraft
