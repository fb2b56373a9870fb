#pragma once

#include <string_view>

namespace tensorgraft {

/// Reading a mapped page that its file no longer has raises SIGBUS. While a guard lives, that turns the whole
/// mapping into zeros instead, on any thread. Other bus errors go to the handler that the process had.
class BusErrorGuard {
 public:
  explicit BusErrorGuard(std::string_view mapping);
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard();

  bool has_tripped() const;

  struct Slot;

 private:
  Slot* slot_;
};

}  // namespace tensorgraft
