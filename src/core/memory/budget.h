#pragma once

// A limit on the memory of a piece of work. A budget belongs to a thread rather than being passed along, so
// that every allocation meets it. The pool lends a loop's budget to the workers that help.

#include <atomic>
#include <cstddef>
#include <memory>
#include <utility>

namespace tensorgraft {

/// Made with `std::make_shared`, as memory that is charged to it may outlive the work.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  explicit Budget(size_t memory_limit) : memory_limit_(memory_limit) {}

  /// The calling thread's, or null.
  static Budget* current();

 private:
  friend class Charge;

  size_t memory_limit_;
  std::atomic<size_t> bytes_ = 0;
};

/// Makes a budget, or none, the calling thread's for as long as it lives.
class BudgetScope {
 public:
  explicit BudgetScope(Budget* budget);
  BudgetScope(const BudgetScope&) = delete;
  BudgetScope& operator=(const BudgetScope&) = delete;
  ~BudgetScope();

 private:
  Budget* outer_;
};

/// Memory that counts against the calling thread's budget for as long as this lives.
class Charge {
 public:
  Charge() = default;
  /// Throws a LimitError if the budget has no room.
  explicit Charge(size_t bytes);
  Charge(Charge&& other) noexcept = default;
  Charge& operator=(Charge&& other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~Charge() {
    if (budget_) budget_->bytes_ -= bytes_;
  }

 private:
  std::shared_ptr<Budget> budget_;
  size_t bytes_ = 0;
};

/// Throws a LimitError unless the calling thread's budget has room for so many more bytes.
inline void require_memory(size_t bytes) { const Charge passing(bytes); }

}  // namespace tensorgraft
