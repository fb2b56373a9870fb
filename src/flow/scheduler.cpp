#include "flow/scheduler.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "flow/node.h"

namespace tensorgraft::flow {
namespace {

/// A deadlock is closed by some thread going to sleep, which wakes nobody, so a join at risk has to look.
constexpr std::chrono::milliseconds kDeadlockWatch{10};

}  // namespace

Scheduler::Scheduler(const Topology& topology) : callers_(topology.keeps_callers_apart) {
  check(topology);
  const auto add = [this](const StageSpec& spec, Lineage lineage) {
    const int number = static_cast<int>(nodes_.size()) + kFeed;
    Node* node = nodes_.emplace_back(std::make_unique<Node>(number, spec, std::move(lineage))).get();
    for (const Source source : spec.inputs) {
      Node* writer = nodes_[source.stage - kFeed].get();
      writer->readers[source.output].push_back({node, static_cast<int>(node->writers.size())});
      node->writers.push_back(writer);
    }
  };
  const std::vector<Lineage> lineages = trace(topology);
  add({"inputs", {}, {.outputs = topology.inputs}}, {.groups = {{}}, .inherited = {{}}});
  for (size_t stage = 0; stage < topology.stages.size(); ++stage)
    add(topology.stages[stage], lineages[stage]);
  add(outputs_of(topology), lineages.back());
}

Scheduler::~Scheduler() = default;

void Scheduler::deliver(Node& node, int output, Message message) {
  const std::vector<Node::Reader>& readers = node.readers[output];
  if (readers.empty()) return;
  for (size_t index = 0; index + 1 < readers.size(); ++index) {
    readers[index].node->inbox.push(readers[index].input, message);
  }
  readers.back().node->inbox.push(readers.back().input, std::move(message));
  for (const Node::Reader& reader : readers) reader.node->has_input.raise();
}

/// Tells the readers, and theirs, which requests and steps the node is done with.
void Scheduler::advance(Node& node) {
  int64_t done = finished_ ? kEnd : fed_ - (more_to_feed_ ? 1 : 0);
  if (!node.writers.empty()) done = std::min(node.inbox.done(), node.batcher.done());
  if (!node.running.empty()) done = std::min(done, node.running.front().request - 1);
  const bool is_news = done > node.done;
  if (is_news) node.done = done;
  for (int output = 0; output < node.readers.size(); ++output) {
    for (const auto [reader, input] : node.readers[output]) {
      bool changed = is_news;
      reader->inbox.settle(input, node.done);
      for (const int stage : node.lineage.bequeathed) {
        changed |= reader->inbox.settle(input, stage, node.last_step(stage, output));
      }
      if (!changed) continue;
      // A stage with one input has nothing to do about it until the end.
      if (done == kEnd || reader->writers.size() > 1 || (is_news && reader->readers.empty())) {
        reader->has_input.raise();
      }
      advance(*reader);
    }
  }
}

void Scheduler::made_room(Node& node) {
  for (Node* writer : node.writers) {
    writer->may_emit.raise();
    if (awaiting_room_ > 0 && writer->writers.empty()) nodes_.back()->has_input.raise();
  }
}

const Scheduler::Node* Scheduler::feed_blocker() const {
  const Node& feed = *nodes_.front();
  for (int input = 0; input < feed.readers.size(); ++input) {
    if (const Node* blocker = feed.blocker(input)) return blocker;
  }
  return nullptr;
}

/// Follows who waits for whom, to see if that ends at a full queue of `join`.
bool Scheduler::waits_for(const Node& node, const Node& join, std::vector<const Node*>& path) const {
  if (&node == &join) return true;
  // The outputs wait for whoever fetches, and a circle elsewhere is for its own join to break.
  if (node.readers.empty() || std::ranges::find(path, &node) != path.end()) return false;
  const Node* blocker = nullptr;
  bool waits = false;
  path.push_back(&node);
  if (node.writers.empty()) {
    if (!fed_partly_) blocker = feed_blocker();  // A partial feed can get past a full queue.
  } else if (!node.running.empty()) {
    if (const int output = node.running.front().emitting_to; output >= 0) blocker = node.blocker(output);
  } else if (node.batcher.deadline() == kNever && !(node.intake.pulls && node.inbox.depth() > 0)) {
    waits = starves_for(node, join, path);
  }
  if (blocker != nullptr) waits = waits_for(*blocker, join, path);
  path.pop_back();
  return waits;
}

bool Scheduler::starves_for(const Node& node, const Node& join, std::vector<const Node*>& path) const {
  const std::vector<int> inputs = node.inbox.starved();
  return !inputs.empty() && node.inbox.patience_ends() == kNever &&
         std::ranges::all_of(inputs, [&](int input) {
           return node.writers[input] != &join && waits_for(*node.writers[input], join, path);
         });
}

std::optional<Row> Scheduler::next_row(Node& node, Deadline& look_again) {
  const bool was_full = node.inbox.any_full();
  std::optional<Row> row = node.inbox.next();
  if (!row) look_again = std::min(look_again, node.inbox.patience_ends());
  if (!row && node.inbox.any_full()) {
    // Whether it is deadlocked is judged by what the readers have been told.
    advance(node);
    if (std::vector<const Node*> path; starves_for(node, node, path)) row = node.inbox.give_up();
    look_again = std::min(look_again, deadline_after(kDeadlockWatch));
  }
  if (was_full) made_room(node);
  return row;
}

std::vector<StageStats> Scheduler::stats() const {
  const Lock lock = enter();
  std::vector<StageStats> all;
  for (size_t index = 1; index + 1 < nodes_.size(); ++index) {
    all.push_back(nodes_[index]->stats);
    all.back().queued = nodes_[index]->inbox.depth();
  }
  return all;
}

std::vector<Row> Scheduler::next_call(Node& node, int replica, Deadline& look_again) {
  if (node.intake.pulls) {
    if (node.inbox.depth() == 0) return {};
    node.pulled = std::max(node.pulled, node.inbox.oldest());
    return {Row{node.pulled}};
  }
  const bool had_room = node.batcher.has_room();
  while (node.batcher.has_room()) {
    std::optional<Row> row = next_row(node, look_again);
    if (!row) break;
    node.batcher.add(std::move(*row));
  }
  // Other replicas wait while a row is held for one of them.
  if (const Row* row = node.batcher.front(); row != nullptr && !node.is_for(*row, replica)) {
    if (had_room) node.has_input.raise();
    return {};
  }
  if (!had_room) node.has_input.raise();
  std::vector<Row> rows = node.batcher.take(node.inbox.done() == kEnd);
  look_again = std::min(look_again, node.batcher.deadline());
  return rows;
}

Status Scheduler::take(int stage, int replica, Job& job, Deadline deadline) {
  job = {};
  Lock lock(mutex_);
  Node& node = *nodes_[stage - kFeed];
  while (!stopped_) {
    Deadline look_again = deadline;
    job.rows = next_call(node, replica, look_again);
    const bool dropped_some =
        std::erase_if(job.rows, [this](const Row& row) { return is_cancelled(row.request); }) > 0;
    if (!job.rows.empty()) {
      job.stage_ = stage;
      job.ticket_ = ++tickets_;
      job.started_ = Clock::now();
      node.running.push_back({job.ticket_, replica, job.rows.front().request, job.rows.front().origin});
      if (node.lineage.is_traced) node.running.back().steps.resize(node.readers.size());
    }
    advance(node);
    if (!job.rows.empty()) return Status::kDone;
    if (dropped_some) continue;
    if (node.inbox.done() == kEnd) {
      // Items that an input which has ended leaves without a partner must not hold their writers up.
      node.inbox.refuse(kEnd);
      made_room(node);
      break;
    }
    if (has_passed(deadline)) return Status::kTimedOut;
    node.has_input.wait(lock, look_again);
  }
  return Status::kEnded;
}

Status Scheduler::pull(Job& job, int input, Row& row, Deadline deadline) {
  Lock lock(mutex_);
  Node& node = *nodes_[job.stage_ - kFeed];
  while (!stopped_ && node.inbox.done(input) != kEnd) {
    if (std::optional<Row> next = node.inbox.next(input)) {
      row = std::move(*next);
      job.rows.front().request = node.pulled = std::max(node.pulled, row.request);
      made_room(node);
      return Status::kDone;
    }
    if (has_passed(deadline)) return Status::kTimedOut;
    const Clock::time_point before = Clock::now();
    node.has_input.wait(lock, deadline);
    job.waited_ += Clock::now() - before;
  }
  return Status::kEnded;
}

int Scheduler::waiting(int stage, int input) const {
  const Lock lock(mutex_);
  return nodes_[stage - kFeed]->inbox.size(input);
}

bool Scheduler::works_in_vain(int stage, int replica) const {
  const Lock lock = enter();
  return std::ranges::any_of(nodes_[stage - kFeed]->running, [&](const Node::Running& call) {
    return call.replica == replica && is_cancelled(call.request);
  });
}

bool Scheduler::is_unwanted(const Job& job) const {
  if (stopped_ || job.rows.back().request > last_cancelled_) return stopped_;
  const Lock lock(mutex_);
  return std::ranges::all_of(job.rows, [this](const Row& row) { return is_cancelled(row.request); });
}

Status Scheduler::send(Lock& lock, Job& job, Message& message, int output, int row, Deadline deadline) {
  Node& node = *nodes_[job.stage_ - kFeed];
  auto running = node.find(job.ticket_);
  running->request = message.request;
  if (running->row != row) {
    running->row = row;
    running->origin = job.rows[row].origin;
    std::ranges::fill(running->steps, running->most_steps());
  }
  advance(node);
  const bool is_gap = !message.item.has_value() && !message.failure;
  while (!is_cancelled(message.request)) {
    if (is_gap || (running == node.running.begin() && node.blocker(output) == nullptr)) {
      running->emitting_to = -1;
      if (!is_gap) {
        message.origin = node.next_origin(output);
        deliver(node, output, std::move(message));
      }
      if (node.lineage.is_traced) {
        ++running->steps[output];
        advance(node);
      }
      return Status::kDone;
    }
    if (has_passed(deadline)) return Status::kTimedOut;
    running->emitting_to = output;
    const Clock::time_point before = Clock::now();
    node.may_emit.wait(lock, deadline);
    job.waited_ += Clock::now() - before;
    running = node.find(job.ticket_);
  }
  running->emitting_to = -1;
  return Status::kEnded;
}

void Scheduler::check_steps(const Job& job) const {
  if (job.counts_.empty()) return;
  int first = -1;
  for (const int output : nodes_[job.stage_ - kFeed]->lineage.in_step) {
    if (job.counts_[output] == 0) continue;
    if (first < 0) first = output;
    if (job.counts_[output] == job.counts_[first]) continue;
    tensorgraft::fail("outputs {} and {} are joined later, so they need as many items, not {} and {}", first,
                      output, job.counts_[first], job.counts_[output]);
  }
}

Status Scheduler::emit(Job& job, Item& item, int output, int row, Deadline deadline, int64_t lane) {
  const Node& node = *nodes_[job.stage_ - kFeed];
  const int outputs = static_cast<int>(node.readers.size());
  if (output < 0 || output >= outputs) tensorgraft::fail("there is no output {} among {}", output, outputs);
  if (row < 0 || row >= job.rows.size())
    tensorgraft::fail("there is no row {} among {}", row, job.rows.size());
  if (row < job.emitted_row_) tensorgraft::fail("row {} was emitted after row {}", row, job.emitted_row_);
  if (row > job.emitted_row_ && !node.lineage.in_step.empty()) {
    check_steps(job);
    job.counts_.assign(outputs, 0);
  }
  job.emitted_row_ = row;
  if (!item.has_value() && !node.lineage.is_traced) return Status::kDone;
  Message message{.request = job.rows[row].request, .item = std::move(item), .lane = lane};
  Lock lock(mutex_);
  Status status = send(lock, job, message, output, row, deadline);
  // A batch goes on for the rows of other callers.
  const auto is_wanted = [this](const Row& later) { return !is_cancelled(later.request); };
  if (status == Status::kEnded && std::any_of(job.rows.begin() + row, job.rows.end(), is_wanted)) {
    status = Status::kDone;
  }
  if (status != Status::kDone) {
    item = std::move(message.item);
  } else if (!job.counts_.empty()) {
    ++job.counts_[output];
  }
  return status;
}

Status Scheduler::fail(Job& job, const std::shared_ptr<const Failure>& failure, Deadline deadline) {
  Lock lock(mutex_);
  Node& node = *nodes_[job.stage_ - kFeed];
  const size_t outputs = node.readers.size();
  const size_t last = job.rows.size() - 1;
  const size_t first = node.batcher.merges() ? last : std::min<size_t>(job.emitted_row_ + 1, last);
  if (!std::exchange(job.threw_, true)) {
    // The failure is one step on all outputs, so that a join of them passes it on once.
    const auto running = node.find(job.ticket_);
    std::ranges::fill(running->steps, running->most_steps());
  }
  for (size_t& sent = job.failures_sent_; first + sent / outputs <= last; ++sent) {
    const int row = static_cast<int>(first + sent / outputs);
    Message message{job.rows[row].request, {}, failure};
    const Status status = send(lock, job, message, static_cast<int>(sent % outputs), row, deadline);
    if (status == Status::kTimedOut) return status;
  }
  return Status::kDone;
}

void Scheduler::complete(Job& job) {
  const bool ran = !job.rows.front().failure;
  const auto rows = static_cast<int64_t>(job.rows.size());
  job.rows.clear();
  const std::chrono::duration<double> busy = Clock::now() - job.started_ - job.waited_;
  const Lock lock(mutex_);
  Node& node = *nodes_[job.stage_ - kFeed];
  if (ran) {
    node.stats.count += rows;
    node.stats.errors += job.threw_ ? rows : 0;
    node.stats.busy_seconds += busy.count();
  }
  const auto running = node.find(job.ticket_);
  // A younger call can have left only gaps, and the oldest is counting from `steps`.
  if (running == node.running.begin()) node.steps += running->most_steps();
  node.running.erase(running);
  advance(node);
  if (!node.running.empty()) node.may_emit.raise();
}

}  // namespace tensorgraft::flow
