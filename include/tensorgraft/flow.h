#pragma once

#include <any>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensorgraft/session.h"

/// Pipelines: stages that run side by side, joined by bounded queues.
namespace tensorgraft::flow {

/// What passes between stages. One that goes to several is copied, which for a Tensor copies no elements.
using Item = std::any;

using Duration = std::chrono::nanoseconds;
inline constexpr Duration kForever = Duration::max();

/// How a stage with several inputs pairs their items. Relatives are the items that descend from the same item
/// of the last stage that the inputs share, or from the same request if they share none. The nth items that
/// one call emits on its outputs count as the same item.
enum class Join {
  /// The nth relatives. An input with a single one repeats it; one with none skips the others.
  kByRequest,
  /// The nth relatives. An input that has run out of them is empty.
  kPartial,
  /// The next item of each input, whatever its request.
  kInOrder,
};

/// The stretch of a stream's own time that an item covers.
struct Span {
  int64_t start = 0;
  int64_t end = 0;
  bool closes = false;  ///< Ends the window. If it also has no length, its times are not checked.
};

/// Gathers several rows of inputs for one call. The end of the stream sends a short batch on.
struct Batching {
  int size = 1;         ///< The most rows in a call.
  Duration timeout{0};  ///< How long the first row waits for more. Only a merging batch may wait for ever.

  /// Whether the rows become one: all that the call emits belongs to the latest request. The rest needs it.
  bool merge = false;
  int stride = 0;  ///< If not 0, a full batch drops only so many rows, and the others are used again.
  /// If given, reads the first input. A batch ends when it covers `window`, or at a span that closes it.
  std::function<Span(const Item&)> span_of;
  int64_t window = 0;  ///< 0 for no limit. To overshoot it, or to overlap, fails the request.
};

struct StageOptions {
  int outputs = 1;
  int replicas = 1;   ///< Threads, each with its own copy of the function. Results keep their order.
  int capacity = 64;  ///< The most items that wait at each input.
  Join join = Join::kByRequest;
  Batching batch;
};

/// One call of a stage. If its function throws, the requests fail and later ones go on.
class Call {
 public:
  virtual int rows() const = 0;
  virtual int replica() const = 0;
  virtual Item& item(int input, int row) = 0;

  /// Throws unless the item is a `T`.
  template <class T>
  T& input(int input = 0, int row = 0) {
    return std::any_cast<T&>(item(input, row));
  }

  /// Sends an item on, any number of times, and waits while a reader's queue is full. Rows go in order.
  /// Returns false once the call is `stopped`, and the function should then return.
  virtual bool emit(Item item, int output = 0, int row = 0) = 0;

  /// Whether the pipeline has stopped, or every request of this call has been cancelled. It is cheap, so long
  /// work can ask often and give up.
  virtual bool stopped() const = 0;

 protected:
  ~Call() = default;
};

using StageFunction = std::function<void(Call&)>;

/// An input of a Plan, or an output of one of its stages.
class Port {
 private:
  friend class Plan;
  Port(uint64_t plan, int stage, int output) : plan_(plan), stage_(stage), output_(output) {}

  uint64_t plan_;
  int stage_;
  int output_;
};

/// Stages and their wiring. A stage reads only ports that exist already, so there can be no cycle.
class Plan {
 public:
  Plan();
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  ~Plan();

  Port input();
  void output(Port port);

  /// Each `add` returns the outputs of what it adds. Names must differ.
  std::vector<Port> add(const std::string& name, StageFunction function, const std::vector<Port>& inputs,
                        const StageOptions& options = {});
  /// A model, which takes a Tensor for each input that has no default and gives one for each output.
  std::vector<Port> add(const std::string& name, const Session& session, const std::vector<Port>& inputs,
                        StageOptions options = {});
  /// A copy of another plan, whose stages are then named "name/stage".
  std::vector<Port> add(const std::string& name, const Plan& nested, const std::vector<Port>& inputs);

 private:
  friend class Pipeline;
  struct State;
  std::unique_ptr<State> state_;
};

struct Failure {
  std::string stage;
  std::string message;
  Item cause;  ///< The `std::exception_ptr`, if the stage threw.
};

/// An item for each output, empty where there is none, or else a failure.
struct Result {
  int64_t request = 0;
  std::vector<Item> items;
  std::shared_ptr<const Failure> failure;
};

struct StageStats {
  std::string name;
  int64_t count = 0;        ///< Rows that the stage has been called on.
  int64_t errors = 0;       ///< Those of them that failed in it.
  double busy_seconds = 0;  ///< Summed over the replicas, without the time spent waiting to emit.
  int queued = 0;           ///< Items at its fullest input.
  int capacity = 0;
  int replicas = 0;
};

/// The outcome of one request, which goes to nobody else. Any thread may call any member, and it may outlive
/// its Pipeline. Destroying the last copy cancels the request.
class Future {
 public:
  int64_t request() const;

  /// Whether the request has ended within the time.
  bool wait(Duration timeout = kForever) const;
  /// Waits for all its results, of which there is one unless a stage drops or multiplies items. Throws
  /// `kInterrupted` if it was cancelled or the pipeline stopped first.
  const std::vector<Result>& get() const;
  /// Drops its work. A model that is running for it stops, and `Call::stopped` tells other stages.
  void cancel() const;

 private:
  friend class Pipeline;
  struct State;
  explicit Future(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// A running Plan. Any thread may call any member. Destroying it stops it, and waits for calls under way.
///
/// A thread fetches the results of its own requests. One that never feeds fetches for all the others, and so
/// does one that has had all its own results, unless it gives a timeout and those others fetch too.
///
/// In a forked child, `stop` and the destructor do nothing, and the other members throw.
class Pipeline {
 public:
  /// Throws if a port is read by nothing. `capacity` is the most results that wait to be fetched.
  explicit Pipeline(const Plan& plan, int capacity = 64);
  ~Pipeline();

  /// Starts a request, with an item for each input; an empty one feeds nothing there. Returns the request's
  /// number, from 1, or nothing if the pipeline stayed full.
  std::optional<int64_t> feed(std::vector<Item> items, Duration timeout = kForever);

  /// Starts a request whose results only the Future gives. Waits while the pipeline is full.
  Future submit(std::vector<Item> items);
  /// The same, but nothing if the pipeline stayed full.
  std::optional<Future> submit(std::vector<Item> items, Duration timeout);

  /// The next result, in the order of the requests. Nothing on a timeout, or once `ended`.
  std::optional<Result> fetch(Duration timeout = kForever);

  /// Ends the stream. What has been fed still runs and can be fetched.
  void finish();

  /// Drops all work, interrupts the models, and wakes every thread that waits.
  void stop();

  /// Whether this thread will get no more results.
  bool ended() const;

  std::vector<StageStats> stats() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tensorgraft::flow
