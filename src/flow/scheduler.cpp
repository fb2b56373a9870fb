#include "flow/scheduler.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"

namespace tensorgraft::flow {
namespace {

/// A deadlock is closed by some thread going to sleep, which wakes nobody, so a join at risk has to look.
constexpr std::chrono::milliseconds kDeadlockWatch{10};

bool has_passed(Deadline deadline) {
  return deadline == kAtOnce || (deadline != kNever && Clock::now() >= deadline);
}

void sleep(std::condition_variable& signal, std::unique_lock<std::mutex>& lock, Deadline deadline) {
  if (deadline == kNever) {
    signal.wait(lock);
  } else if (deadline != kAtOnce) {
    signal.wait_until(lock, deadline);
  }
}

}  // namespace

struct Scheduler::Node {
  struct Reader {
    Node* node;
    int input;
  };
  struct Running {
    int64_t ticket;
    int64_t request;       ///< The earliest that it may still emit for.
    int emitting_to = -1;  ///< The output that it waits to emit to.
  };

  explicit Node(const StageSpec& spec)
      : inbox(spec.name, spec.inputs.size(), spec.options.capacity, spec.options.join),
        batcher(spec.name, spec.options.batch),
        readers(spec.options.outputs),
        stats{.name = spec.name, .capacity = spec.options.capacity, .replicas = spec.options.replicas} {}

  /// A reader of `output` that has no room.
  const Node* blocker(int output) const {
    for (const Reader& reader : readers[output]) {
      if (reader.node->inbox.full(reader.input)) return reader.node;
    }
    return nullptr;
  }

  std::vector<Running>::iterator find(int64_t ticket) {
    return std::find_if(running.begin(), running.end(),
                        [&](const Running& job) { return job.ticket == ticket; });
  }

  Inbox inbox;
  Batcher batcher;
  std::vector<Node*> writers;                ///< By input.
  std::vector<std::vector<Reader>> readers;  ///< By output.
  std::vector<Running> running;  ///< Oldest first. Only the oldest may emit, which keeps the order.
  int64_t done = 0;              ///< The last request for which it will emit no more.
  StageStats stats;
  std::condition_variable has_input;
  std::condition_variable may_emit;
};

Scheduler::Scheduler(const Topology& topology) {
  check(topology);
  const auto add = [this](const StageSpec& spec) {
    Node* node = nodes_.emplace_back(std::make_unique<Node>(spec)).get();
    for (const Source source : spec.inputs) {
      Node* writer = nodes_[source.stage - kFeed].get();
      writer->readers[source.output].push_back({node, static_cast<int>(node->writers.size())});
      node->writers.push_back(writer);
    }
  };
  add({"inputs", {}, {.outputs = topology.inputs}});
  for (const StageSpec& stage : topology.stages) add(stage);
  add({"outputs", topology.outputs, {.outputs = 0, .capacity = topology.capacity, .join = Join::kPartial}});
}

Scheduler::~Scheduler() = default;

void Scheduler::deliver(Node& node, int output, Message message) {
  const std::vector<Node::Reader>& readers = node.readers[output];
  if (readers.empty()) return;
  for (size_t index = 0; index + 1 < readers.size(); ++index) {
    readers[index].node->inbox.push(readers[index].input, message);
  }
  readers.back().node->inbox.push(readers.back().input, std::move(message));
  for (const Node::Reader& reader : readers) reader.node->has_input.notify_all();
}

/// Tells the readers, and theirs, which requests the node is done with.
void Scheduler::advance(Node& node) {
  int64_t done = finished_ ? kEnd : fed_;
  if (!node.writers.empty()) done = std::min(node.inbox.done(), node.batcher.done());
  if (!node.running.empty()) done = std::min(done, node.running.front().request - 1);
  if (done <= node.done) return;
  node.done = done;
  for (const std::vector<Node::Reader>& readers : node.readers) {
    for (const auto [reader, input] : readers) {
      reader->inbox.settle(input, done);
      // A stage with one input has nothing to do about it until the end.
      if (done == kEnd || reader->writers.size() > 1 || reader->readers.empty())
        reader->has_input.notify_all();
      advance(*reader);
    }
  }
}

void Scheduler::made_room(Node& node) {
  for (Node* writer : node.writers) {
    writer->may_emit.notify_all();
    if (awaiting_room_ > 0 && writer->writers.empty()) nodes_.back()->has_input.notify_all();
  }
}

const Scheduler::Node* Scheduler::feed_blocker() const {
  const Node& feed = *nodes_.front();
  for (int input = 0; input < feed.readers.size(); ++input) {
    if (const Node* blocker = feed.blocker(input)) return blocker;
  }
  return nullptr;
}

/// Follows who waits for whom from a starved join, to see if that ends at one of its own full queues.
bool Scheduler::is_deadlocked(const Node& join) const {
  const Node* node = join.writers[join.inbox.starved()];
  for (size_t step = 0; step < nodes_.size() && node != nullptr && node != &join; ++step) {
    if (node->readers.empty()) return false;  // The outputs wait for whoever fetches.
    if (node->writers.empty()) {
      node = fed_partly_ ? nullptr : feed_blocker();  // A partial feed can get past a full queue.
    } else if (!node->running.empty()) {
      const int output = node->running.front().emitting_to;
      node = output < 0 ? nullptr : node->blocker(output);
    } else {
      const int input = node->inbox.starved();
      if (input < 0 || node->batcher.deadline() != kNever || node->writers[input] == &join) return false;
      node = node->writers[input];
    }
  }
  return node == &join;
}

std::optional<Row> Scheduler::next_row(Node& node, Deadline& look_again) {
  const auto is_full = [&node] { return node.inbox.depth() >= node.stats.capacity; };
  const bool was_full = is_full();
  std::optional<Row> row = node.inbox.next();
  if (!row && is_full()) {
    if (node.inbox.starved() >= 0 && is_deadlocked(node)) row = node.inbox.give_up();
    look_again = std::min(look_again, deadline_after(kDeadlockWatch));
  }
  if (was_full) made_room(node);
  return row;
}

Status Scheduler::feed(std::vector<Item>& items, int64_t& request, Deadline deadline) {
  Lock lock(mutex_);
  Node& feed = *nodes_.front();
  const int inputs = static_cast<int>(feed.readers.size());
  if (items.size() != inputs)
    tensorgraft::fail("the pipeline has {} inputs but was fed {}", inputs, items.size());
  const auto has_room = [&] {
    for (int input = 0; input < inputs; ++input) {
      if (items[input].has_value() && feed.blocker(input) != nullptr) return false;
    }
    return true;
  };
  while (!finished_ && !has_room()) {
    if (has_passed(deadline)) return Status::kTimedOut;
    sleep(feed.may_emit, lock, deadline);
  }
  if (finished_) return Status::kEnded;
  request = ++fed_;
  for (int input = 0; input < inputs; ++input) {
    fed_partly_ |= !items[input].has_value();
    if (items[input].has_value()) deliver(feed, input, {request, std::move(items[input])});
  }
  advance(feed);
  return Status::kDone;
}

Status Scheduler::fetch(Result& result, Deadline deadline, int output, int64_t through, bool or_room) {
  Lock lock(mutex_);
  Node& sink = *nodes_.back();
  if (output < kEveryOutput || output >= static_cast<int>(sink.writers.size())) {
    tensorgraft::fail("the pipeline has {} outputs, so there is no output {}", sink.writers.size(), output);
  }
  while (!stopped_) {
    Deadline look_again = deadline;
    if (std::optional<Row> row =
            output == kEveryOutput ? next_row(sink, look_again) : sink.inbox.next(output)) {
      if (output != kEveryOutput) made_room(sink);
      result = std::move(*row);
      return Status::kDone;
    }
    if ((output == kEveryOutput ? sink.inbox.done() : sink.inbox.done(output)) >= through) break;
    if (has_passed(deadline) || (or_room && feed_blocker() == nullptr)) return Status::kTimedOut;
    awaiting_room_ += or_room ? 1 : 0;
    sleep(sink.has_input, lock, look_again);
    awaiting_room_ -= or_room ? 1 : 0;
  }
  return Status::kEnded;
}

void Scheduler::finish() {
  const Lock lock(mutex_);
  finished_ = true;
  advance(*nodes_.front());
  nodes_.front()->may_emit.notify_all();
}

void Scheduler::cancel(int64_t through) {
  const Lock lock(mutex_);
  cancelled_ = std::max(cancelled_, through);
  for (const std::unique_ptr<Node>& node : nodes_) {
    node->inbox.refuse(cancelled_);
    advance(*node);
    node->has_input.notify_all();
    node->may_emit.notify_all();
  }
}

void Scheduler::stop() {
  {
    const Lock lock(mutex_);
    finished_ = stopped_ = true;
  }
  cancel(kEnd);
}

bool Scheduler::ended() const {
  const Lock lock(mutex_);
  return stopped_ || nodes_.back()->inbox.done() == kEnd;
}

std::vector<StageStats> Scheduler::stats() const {
  const Lock lock(mutex_);
  std::vector<StageStats> all;
  for (size_t index = 1; index + 1 < nodes_.size(); ++index) {
    all.push_back(nodes_[index]->stats);
    all.back().queued = nodes_[index]->inbox.depth();
  }
  return all;
}

Status Scheduler::take(int stage, Job& job, Deadline deadline) {
  job = {};
  Lock lock(mutex_);
  Node& node = *nodes_[stage - kFeed];
  while (!stopped_) {
    Deadline look_again = deadline;
    while (node.batcher.has_room()) {
      std::optional<Row> row = next_row(node, look_again);
      if (!row) break;
      node.batcher.add(std::move(*row));
    }
    const bool ended = node.inbox.done() == kEnd;
    job.rows = node.batcher.take(ended);
    if (!job.rows.empty()) {
      job.stage_ = stage;
      job.ticket_ = ++tickets_;
      job.started_ = Clock::now();
      node.running.push_back({job.ticket_, job.rows.front().request});
    }
    advance(node);
    if (!job.rows.empty()) return Status::kDone;
    if (ended) {
      // Items that an input which has ended leaves without a partner must not hold their writers up.
      node.inbox.refuse(kEnd);
      made_room(node);
      break;
    }
    if (has_passed(deadline)) return Status::kTimedOut;
    sleep(node.has_input, lock, std::min(look_again, node.batcher.deadline()));
  }
  return Status::kEnded;
}

Status Scheduler::send(Lock& lock, Job& job, Message& message, int output, Deadline deadline) {
  Node& node = *nodes_[job.stage_ - kFeed];
  node.find(job.ticket_)->request = message.request;
  advance(node);
  while (message.request > cancelled_) {
    const auto running = node.find(job.ticket_);
    if (running == node.running.begin() && node.blocker(output) == nullptr) {
      running->emitting_to = -1;
      deliver(node, output, std::move(message));
      return Status::kDone;
    }
    if (has_passed(deadline)) return Status::kTimedOut;
    running->emitting_to = output;
    const Clock::time_point before = Clock::now();
    sleep(node.may_emit, lock, deadline);
    job.waited_ += Clock::now() - before;
  }
  node.find(job.ticket_)->emitting_to = -1;
  return Status::kEnded;
}

Status Scheduler::emit(Job& job, Item& item, int output, int row, Deadline deadline) {
  const int outputs = static_cast<int>(nodes_[job.stage_ - kFeed]->readers.size());
  if (output < 0 || output >= outputs) tensorgraft::fail("there is no output {} among {}", output, outputs);
  if (row < 0 || row >= job.rows.size())
    tensorgraft::fail("there is no row {} among {}", row, job.rows.size());
  if (row < job.emitted_row_) tensorgraft::fail("row {} was emitted after row {}", row, job.emitted_row_);
  if (!item.has_value()) tensorgraft::fail("an empty item cannot be emitted");
  job.emitted_row_ = row;
  Message message{job.rows[row].request, std::move(item)};
  Lock lock(mutex_);
  const Status status = send(lock, job, message, output, deadline);
  if (status != Status::kDone) item = std::move(message.item);
  return status;
}

Status Scheduler::fail(Job& job, const std::shared_ptr<const Failure>& failure, Deadline deadline) {
  Lock lock(mutex_);
  const Node& node = *nodes_[job.stage_ - kFeed];
  const size_t outputs = node.readers.size();
  const size_t last = job.rows.size() - 1;
  const size_t first = node.batcher.merges() ? last : std::min<size_t>(job.emitted_row_ + 1, last);
  job.threw_ = true;
  for (size_t& sent = job.failures_sent_; first + sent / outputs <= last; ++sent) {
    Message message{job.rows[first + sent / outputs].request, {}, failure};
    const Status status = send(lock, job, message, static_cast<int>(sent % outputs), deadline);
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
  node.running.erase(node.find(job.ticket_));
  advance(node);
  if (!node.running.empty()) node.may_emit.notify_all();
}

}  // namespace tensorgraft::flow
