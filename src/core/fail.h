#pragma once

#include <fmt/format.h>

#include <string>

#include "tensorgraft/error.h"

namespace tensorgraft {

[[noreturn]] void throw_error(ErrorKind kind, const std::string& message);

/// Throws an Error whose message is formatted as by fmt.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> text, const Args&... arguments) {
  throw_error(kind, fmt::format(text, arguments...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> text, const Args&... arguments) {
  throw_error(ErrorKind::kInvalidArgument, fmt::format(text, arguments...));
}

}  // namespace tensorgraft
