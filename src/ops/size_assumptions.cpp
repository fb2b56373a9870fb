#include "ops/size_assumptions.h"

#include <algorithm>
#include <utility>

namespace tensorgraft {
namespace {

/// Each is sought among the others and checked for every new set of sizes, so a file cannot have many.
constexpr size_t kMostAssumed = 1024;

thread_local SizeAssumptions* current = nullptr;

bool has_only(const Dim& value, FunctionRef<bool(const Dim& symbol)> is_allowed) {
  const auto kept = [&](const Dim& symbol) {
    return is_allowed(symbol) ? std::optional(symbol) : std::nullopt;
  };
  return value.substituted(kept).has_value();
}

}  // namespace

bool depends_on_elements(const Dim& value) {
  return !has_only(value, [](const Dim& symbol) { return symbol.is_non_negative(); });
}

bool assume_within(const Dim& value, int64_t least, int64_t most) {
  if (value.is_constant()) return value.value() >= least && value.value() <= most;
  if (most == INT64_MAX && (value - least).is_non_negative()) return true;
  return current != nullptr ? current->add({value, least, most}) : !depends_on_elements(value);
}

SizeAssumptions SizeAssumptions::for_file() {
  SizeAssumptions assumptions;
  assumptions.is_for_file_ = true;
  return assumptions;
}

SizeAssumptions::Scope::Scope(SizeAssumptions& assumptions) : outer_(std::exchange(current, &assumptions)) {}

SizeAssumptions::Scope::~Scope() { current = outer_; }

size_t SizeAssumptions::position_of(const Dim& symbol) const {
  return std::find(symbols_.begin(), symbols_.end(), symbol) - symbols_.begin();
}

bool SizeAssumptions::add(const Range& range) {
  if (is_for_file_) return range.least <= 0 && !depends_on_elements(range.value);
  if (std::find(ranges_.begin(), ranges_.end(), range) != ranges_.end()) return true;
  const auto is_ours = [&](const Dim& symbol) { return position_of(symbol) < symbols_.size(); };
  if (ranges_.size() == kMostAssumed || !has_only(range.value, is_ours)) return false;
  ranges_.push_back(range);
  return true;
}

bool SizeAssumptions::hold_for(IntSpan sizes) const {
  const auto size_of_symbol = [&](const Dim& symbol) {
    return std::optional<Dim>(sizes[position_of(symbol)]);
  };
  try {
    return std::all_of(ranges_.begin(), ranges_.end(), [&](const Range& range) {
      const std::optional<Dim> value = range.value.substituted(size_of_symbol);
      return value && value->is_constant() && value->value() >= range.least && value->value() <= range.most;
    });
  } catch (const Error&) {
    return false;  // One divides by a size that is zero.
  }
}

}  // namespace tensorgraft
