#include "ir/value.h"

#include <algorithm>

#include "core/fail.h"
#include "ir/block.h"

namespace tensorgraft {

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
  // From the back, where the newest uses are: those are the ones most often undone.
  const auto found = std::find(uses_.rbegin(), uses_.rend(), use);
  if (found != uses_.rend()) uses_.erase(std::next(found).base());
}

}  // namespace tensorgraft
