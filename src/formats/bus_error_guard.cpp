#include "formats/bus_error_guard.h"

#include <sys/mman.h>

#include <atomic>
#include <csignal>
#include <cstdint>

#include "core/threads/fork_safe_mutex.h"

namespace tensorgraft {

/// The handler cannot take a lock, so slots are reused and never freed.
struct BusErrorGuard::Slot {
  std::atomic<const char*> start = nullptr;  ///< Null while the slot is idle.
  std::atomic<size_t> size = 0;
  std::atomic<bool> has_tripped = false;
  Slot* next = nullptr;
  Slot* next_idle = nullptr;
};

namespace {

std::atomic<BusErrorGuard::Slot*> slots = nullptr;
BusErrorGuard::Slot* idle_slots = nullptr;
int guards = 0;
struct sigaction outer_action {};

void on_bus_error(int, siginfo_t* info, void*) {
  const bool is_fault = info->si_code > 0;
  for (BusErrorGuard::Slot* slot = slots; slot != nullptr && is_fault; slot = slot->next) {
    const char* start = slot->start;
    const size_t size = slot->size;
    const uintptr_t offset = reinterpret_cast<uintptr_t>(info->si_addr) - reinterpret_cast<uintptr_t>(start);
    if (start == nullptr || offset >= size || slot->start != start) continue;
    slot->has_tripped = true;
    constexpr int kZeros = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED;
    if (mmap(const_cast<char*>(start), size, PROT_READ, kZeros, -1, 0) != MAP_FAILED) return;
  }
  // A fault comes again when this returns.
  sigaction(SIGBUS, &outer_action, nullptr);
  if (!is_fault) raise(SIGBUS);
}

}  // namespace

BusErrorGuard::BusErrorGuard(std::string_view mapping) {
  const std::lock_guard lock(fork_safe_mutex(&slots));
  if (idle_slots == nullptr) slots = idle_slots = new Slot{.next = slots};
  slot_ = idle_slots;
  idle_slots = slot_->next_idle;
  slot_->has_tripped = false;
  slot_->size = mapping.size();
  slot_->start = mapping.data();
  if (guards++ > 0) return;
  struct sigaction action {};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  sigaction(SIGBUS, &action, &outer_action);
}

BusErrorGuard::~BusErrorGuard() {
  const std::lock_guard lock(fork_safe_mutex(&slots));
  slot_->start = nullptr;
  slot_->next_idle = idle_slots;
  idle_slots = slot_;
  if (--guards > 0) return;
  // A handler that the program has set meanwhile stays.
  struct sigaction current {};
  sigaction(SIGBUS, nullptr, &current);
  if (current.sa_sigaction == on_bus_error) sigaction(SIGBUS, &outer_action, nullptr);
}

bool BusErrorGuard::has_tripped() const { return slot_->has_tripped; }

}  // namespace tensorgraft
