#pragma once

#include <deque>
#include <limits>

#include "tensorgraft/flow.h"

namespace tensorgraft::flow {

/// Later than every request: a queue that is done with it has ended.
inline constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

struct Message {
  int64_t request = 0;
  Item item;
  std::shared_ptr<const Failure> failure;
};

/// An item from each input of a stage, or the failure that takes their place.
using Row = Result;

Row failed_row(int64_t request, const std::string& stage, std::string message);

/// The queues at a stage's inputs, and the pairing of their items. It does no locking.
///
/// Requests never decrease along a queue, and each queue knows the last request of which nothing more will
/// come. So a join learns that a request gave no item without a timeout, and without a message to say so.
class Inbox {
 public:
  Inbox(std::string stage, size_t inputs, int capacity, Join join);

  void push(int input, Message message);
  /// Promises that nothing more of `request`, or of an earlier one, will be pushed.
  void settle(int input, int64_t request);
  /// Drops what belongs to `request` or an earlier one, now and when it comes.
  void refuse(int64_t request);

  std::optional<Row> next();
  /// The next item of one input alone.
  std::optional<Row> next(int input);
  /// Makes room in a full queue by failing a request.
  Row give_up();

  /// The last request that will give no more rows.
  int64_t done() const;
  int64_t done(int input) const;
  /// An input for want of which `next` cannot go on, or -1.
  int starved() const;
  bool full(int input) const { return queues_[input].messages.size() >= capacity_; }
  int depth() const;

 private:
  struct Queue {
    std::deque<Message> messages;
    int64_t settled = 0;
    int64_t taken = 0;  ///< Of the current request.
    Message only;       ///< The item to repeat, while `taken` is 1.

    Message pop();
  };

  int64_t oldest() const;
  void start(int64_t request);
  std::optional<Row> next_in_order();
  std::optional<Row> pair_current();

  std::string stage_;
  size_t capacity_;
  Join join_;
  std::vector<Queue> queues_;
  int64_t current_ = 0;
  int64_t refused_ = 0;
};

}  // namespace tensorgraft::flow
