#pragma once

#include <fmt/core.h>

#include "tensorgraft/error.h"

namespace tensorgraft {

[[noreturn]] void throw_formatted(ErrorKind kind, fmt::string_view text, fmt::format_args arguments);

/// Throws an Error whose message is formatted as by fmt.
template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> text, const Args&... arguments) {
  throw_formatted(kind, text, fmt::make_format_args(arguments...));
}

template <class... Args>
[[noreturn]] void fail(fmt::format_string<const Args&...> text, const Args&... arguments) {
  throw_formatted(ErrorKind::kInvalidArgument, text, fmt::make_format_args(arguments...));
}

}  // namespace tensorgraft
