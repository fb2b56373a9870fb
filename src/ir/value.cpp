#include "ir/value.h"

#include <algorithm>
#include <array>

#include "core/fail.h"
#include "ir/block.h"

namespace tensorgraft {
namespace {

constexpr size_t kMostOrderedUses = 256;

/// A pass removes the uses of a constant that every layer shares one after another, which would take
/// quadratic time if each were sought from the start and the rest moved up. So the search spreads from where
/// the last one ended, as well as from the back, and the last use fills the gap.
void remove_from_many(std::vector<Use>& uses, const Use& use) {
  thread_local std::array<size_t, 251> last_found{};
  size_t& hint = last_found[reinterpret_cast<uintptr_t>(&uses) % last_found.size()];
  const size_t count = uses.size();
  for (size_t step = 0; step < count; ++step) {
    const size_t from_back = count - 1 - step;
    // An index that wraps below zero is past the end too.
    for (const size_t index : {from_back, hint + step, hint - step}) {
      if (index >= count || uses[index] != use) continue;
      if (step > 0) hint = index;
      uses[index] = uses.back();
      uses.pop_back();
      return;
    }
  }
}

}  // namespace

bool Value::is_output() const {
  return std::any_of(uses_.begin(), uses_.end(), [](const Use& use) { return use.node->is_return(); });
}

const WeightPtr& Value::constant() const {
  static const WeightPtr none;
  if (kind_ == Kind::kCapture && outer_ != nullptr) return outer_->constant();
  return kind_ == Kind::kConstant ? weight_ : none;
}

void Value::replace_uses_with(Value* other) {
  if (other == this) return;
  if (other->block_ != block_)
    fail("'{}' cannot replace '{}': they are in different graphs", other->name, name);
  for (const Use& use : uses_) {
    (use.capture != nullptr ? use.capture->outer_ : use.node->inputs_[use.index]) = other;
    other->uses_.push_back(use);
  }
  uses_.clear();
}

void Value::remove_use(const Use& use) {
  if (uses_.size() > kMostOrderedUses) return remove_from_many(uses_, use);
  // From the back, where the newest uses are: those are the ones most often undone.
  const auto found = std::find(uses_.rbegin(), uses_.rend(), use);
  if (found != uses_.rend()) uses_.erase(std::next(found).base());
}

}  // namespace tensorgraft
