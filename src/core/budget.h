#pragma once

// Limits on a piece of work. A budget belongs to a thread rather than being passed along, so that every
// allocation and every parallel loop meets it. The pool lends a loop's budget to the workers that help.

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

namespace tensorgraft {

/// Made with `std::make_shared`, as memory that is charged to it may outlive the work.
class Budget : public std::enable_shared_from_this<Budget> {
 public:
  using Seconds = std::chrono::duration<double>;

  /// The time starts now.
  Budget(std::optional<size_t> memory_limit, std::optional<Seconds> timeout);

  /// The calling thread's, or null.
  static Budget* current();

  bool has_deadline() const { return timeout_.has_value(); }
  /// Throws a LimitError once the time is up.
  void check_time() const;

 private:
  friend class Charge;

  std::optional<size_t> memory_limit_;
  std::optional<Seconds> timeout_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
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

/// Throws a LimitError if the calling thread's time is up. For long loops that do not use the pool.
inline void check_deadline() {
  if (const Budget* budget = Budget::current()) budget->check_time();
}

/// Throws a LimitError unless the calling thread's budget has room for so many more bytes.
inline void require_memory(size_t bytes) { const Charge passing(bytes); }

}  // namespace tensorgraft
