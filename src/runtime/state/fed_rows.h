#pragma once

#include "runtime/state/fed_states.h"
#include "runtime/state/piece_store.h"

namespace tensorgraft {

/// Some rows of a PieceStore, as one group of a run's feeds. The model reads them where they lie, or else
/// reads a copy in which each row is an array. That copy is kept for as long as the same rows run together.
class FedRows {
 public:
  /// The model sees `length` entries of each row, and may fill room up to `end`.
  FedRows(const PieceStore& store, const FedStates::Group& group, std::vector<CachedRow*> rows,
          int64_t length, int64_t end, bool is_copied);

  /// Whether the model can read the group where it lies.
  static bool suits(const PieceStore& store, const FedStates::Group& group);
  /// Has the type and shape of one pool's feed, but no elements.
  static SlotValue stand_in(const SlotValue& pool, int64_t rows, int64_t length);

  bool is_copied() const { return copy_ != nullptr; }

  /// Sets the group's own arguments, and adds those that FedStates has given an open graph.
  void pass(std::vector<SlotValue>& arguments, bool is_open, const Ints& ends) const;

  /// Brings new entries of one feed and row to `start` in the store. They are at `position` in `present`, or
  /// if that is undefined, in what the model wrote to.
  void keep(size_t feed, int64_t row, int64_t start, int64_t position, int64_t count,
            const Tensor& present) const;

 private:
  void update_copy();
  Tensor table() const;

  const PieceStore* store_;
  const FedStates::Group* group_;
  std::vector<CachedRow*> rows_;
  std::vector<Ints> pieces_;
  int64_t length_;
  int64_t end_;
  std::shared_ptr<std::vector<State>> copy_;
};

}  // namespace tensorgraft
