#include "core/fail.h"

namespace tensorgraft {

void throw_error(ErrorKind kind, const std::string& message) { throw Error(kind, message); }

}  // namespace tensorgraft
