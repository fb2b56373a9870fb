#include "core/threads/fork_safe_mutex.h"

#include <pthread.h>

#include <array>
#include <cstdint>

#include "core/memory/memory.h"

namespace tensorgraft {
namespace {

struct alignas(kAlignment) Stripe {
  std::mutex mutex;
};

// A prime, so that addresses at any regular spacing reach them all.
std::array<Stripe, 31> stripes;

void lock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlock_all() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

}  // namespace

std::mutex& fork_safe_mutex(const void* object) {
  [[maybe_unused]] static const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
  return stripes[reinterpret_cast<uintptr_t>(object) % stripes.size()].mutex;
}

}  // namespace tensorgraft
