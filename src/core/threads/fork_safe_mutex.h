#pragma once

#include <mutex>

namespace tensorgraft {

/// The mutex that guards `object`. A fork waits for it, so a child never finds it held by a thread that it
/// lacks. Objects share a few of them: hold one briefly, and never take another meanwhile.
std::mutex& fork_safe_mutex(const void* object);

}  // namespace tensorgraft
