#include "formats/tensorflow/layout.h"

#include <algorithm>

#include "ops/call.h"
#include "ops/onnx/movement/axes.h"

namespace tensorgraft::tensorflow {
namespace {

/// The rank of a value that a Transpose to channels-last made, and otherwise 0. Rank 3 does not count: there
/// it is only the transposed matrix that a product wants to see.
int image_rank(const Value* value) {
  const Node* transpose = producer_of(value, "Transpose");
  if (transpose == nullptr) return 0;
  const Ints& order = *transpose->attribute("perm")->get<Ints>();
  const int rank = static_cast<int>(order.size());
  return rank >= 4 && order == to_channels_last(rank) ? rank : 0;
}

}  // namespace

Ints to_channels_first(int rank) {
  Ints order = first_axes(rank);
  std::rotate(order.begin() + 1, order.end() - 1, order.end());
  return order;
}

Ints to_channels_last(int rank) {
  Ints order = first_axes(rank);
  std::rotate(order.begin() + 1, order.begin() + 2, order.end());
  return order;
}

Untransposed::Untransposed(Translation& t, Values operands) : t_(t), operands_(std::move(operands)) {
  int rank = 0;
  for (const Value* operand : operands_) rank = std::max(rank, image_rank(operand));
  const auto can_move = [&](const Value* operand) {
    return image_rank(operand) == rank || operand->type.rank() == 0 ||
           (operand->constant() && operand->type.rank() <= rank);
  };
  if (rank == 0 || !std::all_of(operands_.begin(), operands_.end(), can_move)) return;
  order_ = to_channels_last(rank);
  for (Value*& operand : operands_) {
    if (operand->type.rank() == 0) continue;
    if (operand->constant()) operand = t.unsqueeze(operand, first_axes(rank - rank_of(operand)));
    operand = t.transpose(operand, to_channels_first(rank));
  }
}

int64_t Untransposed::axis(int64_t given) const {
  return is_moved() ? order_[normalize_axis(given, static_cast<int>(order_.size()))] : given;
}

Value* elementwise(Translation& t, std::string_view type, const Values& operands, Attributes attributes) {
  const Untransposed moved(t, operands);
  return moved.restore(t(type, moved.operands(), std::move(attributes)));
}

}  // namespace tensorgraft::tensorflow
