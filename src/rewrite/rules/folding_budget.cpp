#include "rewrite/rules/folding_budget.h"

#include <algorithm>
#include <utility>

#include "ir/block.h"

namespace tensorgraft {
namespace {

constexpr double kFreeBytes = 256 << 20;
constexpr double kFreeWork = 1e9;
constexpr double kLeastBytes = 1 << 10;
constexpr double kLeastWork = 1 << 14;
/// For each byte of the weights: enough to widen an int8 to a float32, and to go over that thirty times.
constexpr double kBytesPerByte = 4;
constexpr double kWorkPerByte = 128;

}  // namespace

double weight_bytes(const Block& block) {
  double bytes = 0;
  const auto add = [&](const WeightPtr& weight) {
    if (weight) bytes += static_cast<double>(weight->size()) * static_cast<double>(size_of(weight->dtype()));
  };
  for (const Value* constant : block.constants()) add(constant->weight());
  for (const Node* node : block.nodes()) {
    for (const Attribute& attribute : node->attributes) {
      if (const auto* weight = attribute.get<WeightPtr>()) add(*weight);
    }
    for (const Body& body : node->bodies()) bytes += weight_bytes(*body.block);
  }
  return bytes;
}

void FoldingBudget::open(const Node& node) {
  if (std::exchange(is_open_, true)) return;
  const Block* main = &node.block();
  while (main->owner() != nullptr) main = &main->owner()->block();
  const double weights = weight_bytes(*main);
  bytes_ = kFreeBytes + kBytesPerByte * weights;
  work_ = kFreeWork + kWorkPerByte * weights;
}

double FoldingBudget::bytes_left() const { return std::max(bytes_, kLeastBytes); }
double FoldingBudget::work_left() const { return std::max(work_, kLeastWork); }

}  // namespace tensorgraft
