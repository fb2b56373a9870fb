#include "core/fail.h"

namespace tensorgraft {

void throw_formatted(ErrorKind kind, fmt::string_view text, fmt::format_args arguments) {
  throw Error(kind, fmt::vformat(text, arguments));
}

}  // namespace tensorgraft
