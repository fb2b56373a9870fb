#pragma once

#include <deque>
#include <limits>

#include "flow/lineage.h"
#include "flow/signal.h"

namespace tensorgraft::flow {

/// Later than every request: a queue that is done with it has ended.
inline constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();
/// In the place of a lane: it does not matter which replica takes the item.
inline constexpr int64_t kAnyLane = -1;

struct Message {
  int64_t request = 0;
  Item item;
  std::shared_ptr<const Failure> failure;
  Origin origin;
  int64_t lane = kAnyLane;  ///< The replica that must take it, modulo their number.
  Deadline expires = kNever;
};

/// An item from each input of a stage, or the failure that takes their place.
struct Row {
  int64_t request = 0;
  std::vector<Item> items;
  std::shared_ptr<const Failure> failure;
  Origin origin;
  int64_t lane = kAnyLane;
};

Row failed_row(int64_t request, const std::string& stage, std::string message);

/// The last step of `stage` before that of `origin`. A failure may not know its origin, and then it is -1.
int64_t step_before(const Origin& origin, int stage);

/// The queues at a stage's inputs, and the pairing of their items. It does no locking.
///
/// Requests and steps never decrease along a queue, and each queue knows the last ones of which nothing more
/// will come. So a join learns that an item has no partner without a timeout, and without a message to say
/// so.
class Inbox {
 public:
  Inbox(const StageSpec& spec, const Lineage& lineage);

  void push(int input, Message message);
  /// Promises that nothing more of `request`, or of an earlier one, will be pushed.
  void settle(int input, int64_t request);
  /// The same for a step of a traced stage. Returns whether that is news.
  bool settle(int input, int stage, int64_t step);
  /// Drops what belongs to `request` or an earlier one, now and when it comes.
  void refuse(int64_t request) { refuse(whole(), request); }

  std::optional<Row> next();
  /// The next item of one input alone.
  std::optional<Row> next(int input);
  /// Makes room in a full queue by failing a request.
  Row give_up();
  /// When `next` will stop waiting for the partners of the oldest item.
  Deadline patience_ends() const;

  /// The last request that will give no more rows.
  int64_t done() const { return done(whole()); }
  int64_t done(int input) const;
  /// The last step of a traced stage that will give no more rows.
  int64_t last_step(int stage) const { return last_step(whole(), stage); }
  /// The earliest request that waits, or `kEnd`.
  int64_t oldest() const;
  /// The inputs for want of which `next` cannot go on, if any.
  std::vector<int> starved() const { return starved(whole()); }
  /// Whether a writer has to wait.
  bool full(int input) const { return !overwrites_ && size(input) >= capacity_; }
  bool any_full() const { return !overwrites_ && depth() >= capacity_; }
  int size(int input) const { return static_cast<int>(queues_[input].messages.size()); }
  int depth() const;

 private:
  /// An input's, or else a group's. That holds at most one message, whose item is the items of a row.
  struct Queue {
    std::deque<Message> messages;
    std::vector<int> ancestors;
    int64_t refused = 0;

    // For an input:
    int64_t settled = 0;
    Origin settled_steps;

    // As a member of a group:
    int64_t taken = 0;  ///< Of what the group is pairing.
    Message only;       ///< The item to repeat, while `taken` is 1.

    // For a group:
    Group group;
    Message current;  ///< The request and the origin that it is pairing.

    Message pop();
  };

  int whole() const { return static_cast<int>(queues_.size()) - 1; }
  void refuse(int queue, int64_t request);
  int64_t last_step(int queue, int stage) const;
  std::vector<int> starved(int queue) const;

  const Message* first(const Group& group) const;
  bool is_past(const Group& group, int member, const Message& message) const;
  /// Whether no member, other than `except`, has more for what the group is pairing.
  bool is_over(const Queue& pairing, int except = -1) const;
  void start(Queue& pairing, const Message& message);
  void append(Row& row, int member, Message message) const;
  std::optional<Row> next_in_order();
  std::optional<Row> next_of(int queue);
  std::optional<Row> pair_current(int queue);

  std::string stage_;
  int inputs_;
  int capacity_;
  Join join_;
  bool overwrites_;
  Patience patience_;
  std::vector<Queue> queues_;
};

}  // namespace tensorgraft::flow
