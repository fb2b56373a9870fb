#include "tensorgraft/tensorgraft.h"

namespace tensorgraft {

std::string_view version() { return TENSORGRAFT_VERSION; }

}  // namespace tensorgraft
