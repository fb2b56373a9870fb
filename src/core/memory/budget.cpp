#include "core/memory/budget.h"

#include "core/fail.h"
#include "tensorgraft/limit_error.h"

namespace tensorgraft {
namespace {

thread_local Budget* thread_budget = nullptr;

}  // namespace

Budget* Budget::current() { return thread_budget; }

BudgetScope::BudgetScope(Budget* budget) : outer_(std::exchange(thread_budget, budget)) {}

BudgetScope::~BudgetScope() { thread_budget = outer_; }

Charge::Charge(size_t bytes) {
  Budget* budget = thread_budget;
  if (budget == nullptr) return;
  const size_t limit = budget->memory_limit_;
  size_t held = budget->bytes_;
  do {
    if (bytes > limit - held) {
      throw LimitError(Limit::kMemory,
                       fmt::format("the run holds {} bytes and needs {} more, past its memory limit of {}",
                                   held, bytes, limit));
    }
  } while (!budget->bytes_.compare_exchange_weak(held, held + bytes));
  budget_ = budget->shared_from_this();
  bytes_ = bytes;
}

}  // namespace tensorgraft
