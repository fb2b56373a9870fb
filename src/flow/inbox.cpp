#include "flow/inbox.h"

#include <fmt/format.h>

#include <algorithm>
#include <compare>
#include <utility>

namespace tensorgraft::flow {
namespace {

/// A partial row lacks the steps that only its absent members descend from.
bool knows(const Message& message, int key) { return step_before(message.origin, key) >= 0; }

size_t known_keys(const Group& group, const Message& message) {
  return std::ranges::count_if(group.keys, [&](int key) { return knows(message, key); });
}

/// A failure that arose from no item in particular, and so has no partner.
bool is_stray(const Group& group, const Message& message) {
  return message.failure && known_keys(group, message) < group.keys.size();
}

/// The order in which a group pairs messages.
std::strong_ordering compare(const Group& group, const Message& a, const Message& b) {
  if (a.request != b.request) return a.request <=> b.request;
  if (is_stray(group, a) || is_stray(group, b)) return is_stray(group, b) <=> is_stray(group, a);
  for (const int key : group.keys) {
    if (knows(a, key) && knows(b, key) && a.origin[key] != b.origin[key])
      return a.origin[key] <=> b.origin[key];
  }
  return std::strong_ordering::equal;
}

}  // namespace

Row failed_row(int64_t request, const std::string& stage, std::string message) {
  return {request, {}, std::make_shared<Failure>(Failure{stage, std::move(message), {}})};
}

int64_t step_before(const Origin& origin, int stage) { return origin.empty() ? -1 : origin[stage] - 1; }

Message Inbox::Queue::pop() {
  Message message = std::move(messages.front());
  messages.pop_front();
  return message;
}

Inbox::Inbox(const StageSpec& spec, const Lineage& lineage)
    : stage_(spec.name),
      inputs_(static_cast<int>(spec.inputs.size())),
      capacity_(spec.options.capacity),
      join_(inputs_ == 1 ? Join::kInOrder : spec.options.join),
      overwrites_(spec.intake.overwrites),
      patience_(spec.intake.patience),
      queues_(lineage.inherited.size()) {
  for (int index = 0; index < queues_.size(); ++index) {
    queues_[index].ancestors = lineage.inherited[index];
    if (index < inputs_) {
      queues_[index].settled_steps.resize(lineage.origin_size);
    } else {
      queues_[index].group = lineage.groups[index - inputs_];
    }
  }
}

void Inbox::push(int input, Message message) {
  Queue& queue = queues_[input];
  settle(input, message.request - 1);
  if (message.request <= queue.refused) return;
  if (overwrites_ && size(input) >= capacity_) queue.messages.pop_front();
  message.expires = deadline_after(patience_.timeout);
  queue.messages.push_back(std::move(message));
}

void Inbox::settle(int input, int64_t request) {
  queues_[input].settled = std::max(queues_[input].settled, request);
}

bool Inbox::settle(int input, int stage, int64_t step) {
  int64_t& settled = queues_[input].settled_steps[stage];
  if (step <= settled) return false;
  settled = step;
  return true;
}

void Inbox::refuse(int queue, int64_t request) {
  Queue& own = queues_[queue];
  own.refused = std::max(own.refused, request);
  while (!own.messages.empty() && own.messages.front().request <= request) own.messages.pop_front();
  for (const int member : own.group.members) refuse(member, request);
  if (own.current.request <= request) start(own, {});
}

int64_t Inbox::done(int input) const {
  const Queue& queue = queues_[input];
  if (!queue.messages.empty()) return queue.messages.front().request - 1;
  if (input < inputs_) return queue.settled;
  // A row made in order belongs to the latest of its requests.
  const bool latest = join_ == Join::kInOrder;
  int64_t request = latest ? 0 : kEnd;
  for (const int member : queue.group.members) {
    request = latest ? std::max(request, done(member)) : std::min(request, done(member));
  }
  return request;
}

int64_t Inbox::last_step(int queue, int stage) const {
  const Queue& own = queues_[queue];
  if (!own.messages.empty()) return step_before(own.messages.front().origin, stage);
  if (queue < inputs_) return own.settled_steps[stage];
  int64_t step = kEnd;
  for (const int member : own.group.members) {
    if (!std::ranges::binary_search(queues_[member].ancestors, stage)) {
      // Its next item may make a row on its own, which would go with any step.
      if (join_ == Join::kPartial && size(member) == 0 && done(member) < oldest()) return -1;
      continue;
    }
    step = std::min(step, last_step(member, stage));
    const Message& repeated = queues_[member].only;
    if (repeated.request != 0 && !is_over(own, member))
      step = std::min(step, step_before(repeated.origin, stage));
  }
  return step;
}

int Inbox::depth() const {
  int most = 0;
  for (int input = 0; input < inputs_; ++input) most = std::max(most, size(input));
  return most;
}

int64_t Inbox::oldest() const {
  int64_t request = kEnd;
  for (const Queue& queue : queues_) {
    if (!queue.messages.empty()) request = std::min(request, queue.messages.front().request);
  }
  return request;
}

const Message* Inbox::first(const Group& group) const {
  const Message* found = nullptr;
  for (const int member : group.members) {
    const std::deque<Message>& messages = queues_[member].messages;
    if (messages.empty()) continue;
    const auto order =
        found == nullptr ? std::strong_ordering::less : compare(group, messages.front(), *found);
    if (order < 0 || (order == 0 && known_keys(group, *found) < known_keys(group, messages.front())))
      found = &messages.front();
  }
  return found;
}

/// Whether a member that has no message is sure to get no partner for this one, and nothing earlier.
bool Inbox::is_past(const Group& group, int member, const Message& message) const {
  const int64_t request = done(member);
  if (request != message.request - 1) return request >= message.request;
  if (is_stray(group, message)) return true;
  return std::ranges::any_of(group.keys, [&](int key) {
    return knows(message, key) && last_step(member, key) >= message.origin[key];
  });
}

bool Inbox::is_over(const Queue& pairing, int except) const {
  return std::ranges::all_of(pairing.group.members, [&](int member) {
    if (member == except) return true;
    const std::deque<Message>& messages = queues_[member].messages;
    return messages.empty() ? is_past(pairing.group, member, pairing.current)
                            : compare(pairing.group, messages.front(), pairing.current) > 0;
  });
}

std::vector<int> Inbox::starved(int queue) const {
  if (queue < inputs_) return {queue};
  const Group& group = queues_[queue].group;
  const Message* wanted = join_ == Join::kInOrder ? nullptr : first(group);
  std::vector<int> inputs;
  int64_t furthest_behind = kEnd - 1;
  for (const int member : group.members) {
    if (!queues_[member].messages.empty() || (wanted != nullptr && is_past(group, member, *wanted))) continue;
    if (done(member) > furthest_behind) continue;
    if (done(member) < furthest_behind) inputs.clear();
    furthest_behind = done(member);
    const std::vector<int> more = starved(member);
    if (more.empty()) return {};
    inputs.insert(inputs.end(), more.begin(), more.end());
  }
  return inputs;
}

Deadline Inbox::patience_ends() const {
  if (join_ == Join::kInOrder) return kNever;
  if (depth() > patience_.most) return kAtOnce;
  Deadline ends = kNever;
  for (const Queue& queue : queues_) {
    if (!queue.messages.empty()) ends = std::min(ends, queue.messages.front().expires);
  }
  return ends;
}

void Inbox::start(Queue& pairing, const Message& message) {
  pairing.current.request = message.request;
  pairing.current.origin = message.origin;
  for (const int member : pairing.group.members) {
    queues_[member].taken = 0;
    queues_[member].only = {};
  }
}

void Inbox::append(Row& row, int member, Message message) const {
  row.request = std::max(row.request, message.request);
  row.lane = std::max(row.lane, message.lane);
  if (!row.failure) row.failure = std::move(message.failure);
  if (row.origin.empty()) row.origin.swap(message.origin);
  for (size_t stage = 0; stage < message.origin.size(); ++stage) {
    row.origin[stage] = std::max(row.origin[stage], message.origin[stage]);
  }
  row.items.resize(inputs_);
  if (member < inputs_) {
    row.items[member] = std::move(message.item);
  } else if (auto* items = std::any_cast<std::vector<Item>>(&message.item)) {
    for (size_t input = 0; input < items->size(); ++input) {
      if ((*items)[input].has_value()) row.items[input] = std::move((*items)[input]);
    }
  }
}

std::optional<Row> Inbox::next() {
  if (join_ == Join::kInOrder) return next_in_order();
  std::optional<Row> row = next_of(whole());
  while (!row && has_passed(patience_ends())) {
    for (int input = 0; input < inputs_; ++input) settle(input, oldest());
    row = next_of(whole());
  }
  return row;
}

std::optional<Row> Inbox::next(int input) {
  if (queues_[input].messages.empty()) return std::nullopt;
  Message message = queues_[input].pop();
  Row row{message.request, {}, std::move(message.failure)};
  row.items.push_back(std::move(message.item));
  return row;
}

std::optional<Row> Inbox::next_in_order() {
  // Once one input has ended, the items of the others would wait for ever.
  if (done() == kEnd) refuse(kEnd);
  for (int input = 0; input < inputs_; ++input) {
    if (size(input) == 0) return std::nullopt;
  }
  Row row;
  for (int input = 0; input < inputs_; ++input) append(row, input, queues_[input].pop());
  return row;
}

std::optional<Row> Inbox::next_of(int queue) {
  Queue& own = queues_[queue];
  const Group& group = own.group;
  while (true) {
    for (const int member : group.members) {
      if (member < inputs_ || size(member) > 0) continue;
      if (std::optional<Row> row = next_of(member)) {
        queues_[member].messages.push_back({row->request, std::move(row->items), std::move(row->failure),
                                            std::move(row->origin), row->lane});
      }
    }
    const Message* wanted = first(group);
    const auto is_known = [&](int member) { return size(member) > 0 || is_past(group, member, *wanted); };
    if (wanted == nullptr || !std::ranges::all_of(group.members, is_known)) break;
    if (is_stray(group, *wanted)) {
      const int member = *std::ranges::find_if(group.members, [&](int each) {
        return size(each) > 0 && &queues_[each].messages.front() == wanted;
      });
      Row row;
      append(row, member, queues_[member].pop());
      return row;
    }
    if (join_ == Join::kPartial || compare(group, *wanted, own.current) != 0) start(own, *wanted);
    if (std::optional<Row> row = pair_current(queue)) return row;
  }
  if (own.current.request != 0 && is_over(own)) start(own, {});
  return std::nullopt;
}

std::optional<Row> Inbox::pair_current(int queue) {
  const Queue& own = queues_[queue];
  Row row;
  bool skipped = false;
  int64_t exhausted_after = 0;
  for (const int member : own.group.members) {
    Queue& source = queues_[member];
    if (size(member) > 0 && compare(own.group, source.messages.front(), own.current) == 0) {
      Message message = source.pop();
      if (join_ == Join::kByRequest) source.only = ++source.taken == 1 ? message : Message{};
      append(row, member, std::move(message));
    } else if (join_ == Join::kPartial) {
      skipped |= patience_.drops;
    } else if (source.taken > 1) {
      exhausted_after = source.taken;
    } else if (source.taken == 0 || source.only.failure) {
      skipped = true;  // A lone failure has been passed on once already.
    } else {
      append(row, member, source.only);
    }
  }
  if (exhausted_after > 0) {
    if (!row.failure) {
      const std::string message = fmt::format(
          "one input had {} items for this request but another has more, and they do not come from the same "
          "items of an earlier stage",
          exhausted_after);
      row.failure = failed_row(row.request, stage_, message).failure;
    }
    refuse(queue, row.request);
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
                                   crowded, capacity_, starved().front()));
  if (join_ == Join::kInOrder) {
    queues_[crowded].pop();
  } else {
    refuse(row.request);
  }
  return row;
}

}  // namespace tensorgraft::flow
