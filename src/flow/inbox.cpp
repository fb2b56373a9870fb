#include "flow/inbox.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tensorgraft::flow {
namespace {

void append(Row& row, Message message) {
  row.request = std::max(row.request, message.request);
  row.items.push_back(std::move(message.item));
  if (!row.failure) row.failure = std::move(message.failure);
}

}  // namespace

Row failed_row(int64_t request, const std::string& stage, std::string message) {
  return {request, {}, std::make_shared<Failure>(Failure{stage, std::move(message), {}})};
}

Message Inbox::Queue::pop() {
  Message message = std::move(messages.front());
  messages.pop_front();
  return message;
}

Inbox::Inbox(std::string stage, size_t inputs, int capacity, Join join)
    : stage_(std::move(stage)),
      capacity_(capacity),
      join_(inputs == 1 ? Join::kInOrder : join),
      queues_(inputs) {}

void Inbox::push(int input, Message message) {
  settle(input, message.request - 1);
  if (message.request > refused_) queues_[input].messages.push_back(std::move(message));
}

void Inbox::settle(int input, int64_t request) {
  queues_[input].settled = std::max(queues_[input].settled, request);
}

void Inbox::refuse(int64_t request) {
  refused_ = std::max(refused_, request);
  for (Queue& queue : queues_) {
    while (!queue.messages.empty() && queue.messages.front().request <= refused_) queue.messages.pop_front();
  }
  if (current_ <= refused_) start(0);
}

int64_t Inbox::done(int input) const {
  const Queue& queue = queues_[input];
  return queue.messages.empty() ? queue.settled : queue.messages.front().request - 1;
}

int64_t Inbox::done() const {
  int64_t request = done(0);
  for (int input = 1; input < queues_.size(); ++input) {
    // A row made in order belongs to the latest of its requests.
    request = join_ == Join::kInOrder ? std::max(request, done(input)) : std::min(request, done(input));
  }
  return request;
}

int Inbox::depth() const {
  size_t most = 0;
  for (const Queue& queue : queues_) most = std::max(most, queue.messages.size());
  return static_cast<int>(most);
}

int64_t Inbox::oldest() const {
  int64_t request = kEnd;
  for (const Queue& queue : queues_) {
    if (!queue.messages.empty()) request = std::min(request, queue.messages.front().request);
  }
  return request;
}

int Inbox::starved() const {
  const int64_t wanted = join_ == Join::kInOrder ? kEnd : oldest();
  int furthest_behind = -1;
  for (int input = 0; input < queues_.size(); ++input) {
    if (!queues_[input].messages.empty() || done(input) >= wanted) continue;
    if (furthest_behind < 0 || done(input) < done(furthest_behind)) furthest_behind = input;
  }
  return furthest_behind;
}

void Inbox::start(int64_t request) {
  current_ = request;
  for (Queue& queue : queues_) {
    queue.taken = 0;
    queue.only = {};
  }
}

std::optional<Row> Inbox::next() {
  if (join_ == Join::kInOrder) return next_in_order();
  while (oldest() != kEnd && starved() < 0) {
    if (oldest() != current_) start(oldest());
    if (std::optional<Row> row = pair_current()) return row;
  }
  if (current_ != 0 && done() >= current_) start(0);
  return std::nullopt;
}

std::optional<Row> Inbox::next(int input) {
  if (queues_[input].messages.empty()) return std::nullopt;
  Row row;
  append(row, queues_[input].pop());
  return row;
}

std::optional<Row> Inbox::next_in_order() {
  // Once one input has ended, the items of the others would wait for ever.
  if (done() == kEnd) refuse(kEnd);
  for (const Queue& queue : queues_) {
    if (queue.messages.empty()) return std::nullopt;
  }
  Row row;
  for (Queue& queue : queues_) append(row, queue.pop());
  return row;
}

std::optional<Row> Inbox::pair_current() {
  Row row{.request = current_};
  bool skipped = false;
  const Queue* exhausted = nullptr;
  for (Queue& queue : queues_) {
    if (!queue.messages.empty() && queue.messages.front().request == current_) {
      Message message = queue.pop();
      if (join_ == Join::kByRequest) queue.only = ++queue.taken == 1 ? message : Message{};
      append(row, std::move(message));
      continue;
    }
    row.items.push_back(queue.only.item);
    if (join_ == Join::kPartial) continue;
    // A lone failure has been passed on once already.
    skipped |= queue.taken == 0 || queue.only.failure;
    if (queue.taken > 1) exhausted = &queue;
  }
  if (exhausted != nullptr) {
    if (!row.failure) {
      row = failed_row(current_, stage_,
                       fmt::format("input {} had {} items for this request but another has more",
                                   exhausted - queues_.data(), exhausted->taken));
    }
    refuse(current_);
  }
  if (skipped && !row.failure) return std::nullopt;
  return row;
}

Row Inbox::give_up() {
  int crowded = 0;
  while (!full(crowded)) ++crowded;
  Row row = failed_row(join_ == Join::kInOrder ? done() + 1 : oldest(), stage_,
                       fmt::format("input {} is full with {} items, and input {} can get none until there is "
                                   "room; raise the capacity, or emit to both in step",
                                   crowded, capacity_, starved()));
  if (join_ == Join::kInOrder) {
    queues_[crowded].pop();
  } else {
    refuse(row.request);
  }
  return row;
}

}  // namespace tensorgraft::flow
