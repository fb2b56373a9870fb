// The scheduler for Python's threads. No stage runs under a C++ frame, and C++ never takes the GIL of its
// own accord, so a stage that is stuck cannot hold up the interpreter's exit.

#include <nanobind/ndarray.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <tuple>
#include <utility>

#include "bindings.h"
#include "core/fail.h"
#include "core/threads/fork_safe_mutex.h"
#include "flow/scheduler.h"

namespace tensorgraft::python {
namespace {

using flow::Deadline;
using flow::Item;
using flow::Scheduler;
using flow::Status;
using nb::literals::operator""_a;

/// References that the scheduler has let go of, perhaps without the GIL and always with its lock held, where
/// no `__del__` may run.
class Orphans {
 public:
  static Orphans& all() {
    static auto* orphans = new Orphans;  // Threads may outlive static destructors.
    return *orphans;
  }

  void add(PyObject* object) {
    const std::lock_guard lock(fork_safe_mutex(this));
    objects_.push_back(object);
  }

  void release() {
    std::vector<PyObject*> objects;
    {
      const std::lock_guard lock(fork_safe_mutex(this));
      objects.swap(objects_);
    }
    for (PyObject* object : objects) Py_DECREF(object);
  }

 private:
  std::vector<PyObject*> objects_;
};

struct Boxed {
  std::shared_ptr<PyObject> object;
  flow::Span span;
};

Item box(nb::handle object, flow::Span span = {}) {
  return Boxed{{object.inc_ref().ptr(), [](PyObject* held) { Orphans::all().add(held); }}, span};
}

nb::handle unbox(const Item& item, nb::handle absent) {
  return item.has_value() ? std::any_cast<const Boxed&>(item).object.get() : absent;
}

nb::list unbox(const std::vector<Item>& items, nb::handle absent) {
  nb::list objects;
  for (const Item& item : items) objects.append(unbox(item, absent));
  return objects;
}

flow::Duration duration_from(nb::handle seconds) {
  // Beyond this many seconds, nanoseconds would overflow.
  constexpr double kLongest = 9e9;
  if (seconds.is_none()) return flow::kForever;
  double count = 0;
  if (!nb::try_cast(seconds, count) || !(count >= 0)) {
    fail("a timeout must be None or seconds from 0 up, but is {}", nb::repr(seconds).c_str());
  }
  if (count > kLongest) return flow::kForever;
  return std::chrono::duration_cast<flow::Duration>(std::chrono::duration<double>(count));
}

Deadline deadline_from(nb::handle timeout) { return flow::deadline_after(duration_from(timeout)); }

/// Tries first with the GIL held, as handing that over costs more than a hop does.
template <class Attempt>
Status wait_for(const Attempt& attempt, Deadline deadline = flow::kNever) {
  const Status status = attempt(flow::kAtOnce);
  Orphans::all().release();
  if (status != Status::kTimedOut || deadline == flow::kAtOnce) return status;
  // Not a scoped guard: at exit, taking the GIL unwinds the thread, which is fatal inside a destructor.
  PyThreadState* thread = PyEval_SaveThread();
  Status later = Status::kTimedOut;
  std::exception_ptr error;
  try {
    later = attempt(deadline);
  } catch (const std::exception&) {
    error = std::current_exception();
  }
  PyEval_RestoreThread(thread);
  if (error) std::rethrow_exception(error);
  return later;
}

/// Waits in slices, between which Ctrl-C is noticed.
template <class Attempt>
Status wait_interruptibly(const Attempt& attempt, Deadline deadline) {
  constexpr std::chrono::milliseconds kSlice{50};
  while (true) {
    const Deadline slice = std::min(deadline, flow::deadline_after(kSlice));
    const Status status = wait_for(attempt, slice);
    if (status != Status::kTimedOut || slice == deadline || flow::Clock::now() < slice) return status;
    if (PyErr_CheckSignals() < 0) throw nb::python_error();
  }
}

std::vector<flow::Source> sources_from(nb::handle ports) {
  std::vector<flow::Source> sources;
  for (const nb::handle port : ports) {
    sources.push_back({nb::cast<int>(port.attr("_stage")), nb::cast<int>(port.attr("_output"))});
  }
  return sources;
}

flow::StageOptions options_from(nb::handle options) {
  const auto number = [&](const char* name) { return nb::cast<int>(options.attr(name)); };
  flow::Batching batch = {.size = options.attr("batch").is_none() ? 1 : number("batch"),
                          .timeout = duration_from(options.attr("batch_timeout")),
                          .merge = nb::cast<bool>(options.attr("merge")),
                          .stride = number("stride")};
  if (!options.attr("window").is_none()) {
    batch.window = nb::cast<int64_t>(options.attr("window"));
    batch.span_of = [](const Item& item) { return std::any_cast<const Boxed&>(item).span; };
  }
  return {number("outputs"), number("replicas"), number("capacity"), static_cast<flow::Join>(number("join")),
          std::move(batch)};
}

flow::Patience patience_from(nb::handle patience) {
  if (patience.is_none()) return {};
  return {duration_from(patience.attr("timeout")), nb::cast<int>(patience.attr("most")),
          nb::cast<bool>(patience.attr("drops"))};
}

flow::Intake intake_from(nb::handle options) {
  const auto flag = [&](const char* name) { return nb::cast<bool>(options.attr(name)); };
  return {flag("overwrites"), flag("by_turns"), flag("pulls"), flag("pairs_by_origin"),
          patience_from(options.attr("patience"))};
}

struct Flow {
  Flow(flow::Topology shape, nb::handle nothing)
      : topology(std::move(shape)),
        scheduler(std::make_unique<Scheduler>(topology)),
        absent(nb::borrow(nothing)) {}

  ~Flow() {
    if (scheduler->is_inherited()) std::ignore = scheduler.release();
  }

  flow::Topology topology;
  std::unique_ptr<Scheduler> scheduler;
  nb::object absent;  ///< Stands for no item.
};

/// A caller that is not a thread.
struct Stream {
  std::shared_ptr<flow::Caller> caller = std::make_shared<flow::Caller>();
};

std::shared_ptr<flow::Caller> caller_of(const Stream* stream) {
  return stream != nullptr ? stream->caller : nullptr;
}

void construct(Flow* self, nb::handle wiring, nb::handle outputs, int capacity, nb::handle absent) {
  flow::Topology topology{.inputs = nb::cast<int>(wiring.attr("inputs")),
                          .outputs = sources_from(outputs),
                          .capacity = capacity,
                          .may_ignore_outputs = nb::cast<bool>(wiring.attr("may_ignore_outputs")),
                          .keeps_callers_apart = nb::cast<bool>(wiring.attr("keeps_callers_apart")),
                          .intake = {.pairs_by_origin = nb::cast<bool>(wiring.attr("pairs_by_origin")),
                                     .patience = patience_from(wiring.attr("patience"))}};
  for (const nb::handle stage : wiring.attr("nodes")) {
    topology.stages.push_back({text_from(stage.attr("name")), sources_from(stage.attr("inputs")),
                               options_from(stage.attr("options")), intake_from(stage.attr("options"))});
  }
  new (self) Flow(std::move(topology), absent);
}

int64_t feed(Flow& self, nb::handle objects, nb::handle timeout, const Stream* stream, bool or_result,
             bool continues, bool more) {
  std::vector<Item> items;
  for (const nb::handle object : objects) items.push_back(object.is(self.absent) ? Item() : box(object));
  int64_t request = 0;
  const flow::Feeding how{caller_of(stream), or_result, continues, more};
  const auto attempt = [&](Deadline deadline) { return self.scheduler->feed(items, request, deadline, how); };
  if (wait_interruptibly(attempt, deadline_from(timeout)) == Status::kEnded) {
    fail("the pipeline cannot be fed after `finish` or `close`");
  }
  return request;
}

/// The request, its items and its failure; else true at the end and false on a timeout.
nb::object received(Status status, flow::Row& result, nb::handle absent) {
  if (status != Status::kDone) return nb::bool_(status == Status::kEnded);
  nb::object failure = nb::none();
  if (const flow::Failure* failed = result.failure.get()) {
    failure = nb::make_tuple(to_python(failed->stage), to_python(failed->message),
                             unbox(failed->cause, nb::none()));
  }
  nb::object fetched = nb::make_tuple(result.request, unbox(result.items, absent), failure);
  result = {};
  Orphans::all().release();
  return fetched;
}

nb::object fetch(Flow& self, nb::handle timeout, const Stream* stream) {
  flow::Row row;
  const flow::Fetching how{caller_of(stream), deadline_from(timeout)};
  const auto attempt = [&](Deadline deadline) { return self.scheduler->fetch(row, deadline, how); };
  return received(wait_interruptibly(attempt, how.gives_up), row, self.absent);
}

nb::object fetch_one(Flow& self, int output, nb::handle timeout) {
  flow::Row row;
  const auto attempt = [&](Deadline deadline) { return self.scheduler->fetch_one(output, row, deadline); };
  return received(wait_interruptibly(attempt, deadline_from(timeout)), row, self.absent);
}

nb::list stats(const Flow& self) {
  nb::list all;
  for (const flow::StageStats& stage : self.scheduler->stats()) {
    all.append(nb::make_tuple(to_python(stage.name), stage.count, stage.errors, stage.busy_seconds,
                              stage.queued, stage.capacity, stage.replicas));
  }
  return all;
}

/// One replica's side of the scheduler.
class Replica {
 public:
  Replica(Flow& flow, int stage, int replica) : flow_(flow), stage_(stage), replica_(replica) {
    if (stage < 0 || stage >= flow.topology.stages.size()) fail("there is no stage {}", stage);
  }

  /// Completes the last call, and returns the rows of the next, or None at the end.
  nb::object take() {
    const auto attempt = [this](Deadline deadline) {
      return flow_.scheduler->take(stage_, replica_, job_, deadline);
    };
    while (true) {
      if (!job_.rows.empty()) flow_.scheduler->complete(job_);
      if (wait_for(attempt) != Status::kDone) return nb::none();
      if (!job_.rows.front().failure) break;
      send(job_.rows.front().failure);
    }
    nb::list rows;
    for (const flow::Row& row : job_.rows) rows.append(unbox(row.items, flow_.absent));
    return rows;
  }

  nb::object pull(int input, nb::handle timeout) {
    check_input(input);
    if (job_.rows.empty()) fail("a queue can be read only during the call that was given it");
    flow::Row row;
    const auto attempt = [&](Deadline until) { return flow_.scheduler->pull(job_, input, row, until); };
    return received(wait_for(attempt, deadline_from(timeout)), row, flow_.absent);
  }

  int waiting(int input) const {
    check_input(input);
    return flow_.scheduler->waiting(stage_, input);
  }

  bool works_in_vain() const { return flow_.scheduler->works_in_vain(stage_, replica_); }

  bool emit(int row, nb::handle objects, nb::handle span, int64_t lane) {
    flow::Span times;
    if (!span.is_none())
      times = {nb::cast<int64_t>(span[0]), nb::cast<int64_t>(span[1]), nb::cast<bool>(span[2])};
    int output = 0;
    for (const nb::handle object : objects) {
      Item item = object.is(flow_.absent) ? Item() : box(object, times);
      const auto attempt = [&](Deadline until) {
        return flow_.scheduler->emit(job_, item, output, row, until, lane);
      };
      if (wait_for(attempt) != Status::kDone) return false;
      ++output;
    }
    return true;
  }

  void report(nb::handle message, nb::handle cause) {
    if (job_.rows.empty()) fail("there is no call to fail");
    send(std::make_shared<flow::Failure>(
        flow::Failure{flow_.topology.stages[stage_].name, text_from(message), box(cause)}));
  }

 private:
  void check_input(int input) const {
    if (input < 0 || input >= flow_.topology.stages[stage_].inputs.size())
      fail("there is no input {}", input);
  }

  void send(const std::shared_ptr<const flow::Failure>& failure) {
    wait_for([&](Deadline deadline) { return flow_.scheduler->fail(job_, failure, deadline); });
  }

  Flow& flow_;
  int stage_;
  int replica_;
  flow::Job job_;
};

/// Unlike Python's mmap, this keeps no descriptor open, of which a long queue would run out.
nb::ndarray<nb::numpy, uint8_t> map_shared(int descriptor, size_t size) {
  void* data = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED)
    fail(ErrorKind::kFile, "cannot map {} shared bytes: {}", size, std::strerror(errno));
  using Mapping = std::pair<void*, size_t>;
  const nb::capsule owner(new Mapping(data, size), [](void* held) noexcept {
    const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(held));
    munmap(mapping->first, mapping->second);
  });
  return {data, {size}, owner};
}

}  // namespace

void bind_flow(nb::module_& module) {
  nb::class_<Stream>(module, "_Stream")
      .def(nb::init<>())
      .def_prop_ro("is_answered", [](const Stream& stream) { return stream.caller->is_answered; });
  nb::class_<Flow>(module, "_Scheduler")
      .def("__init__", construct)
      .def("feed", feed, "items"_a, "timeout"_a.none(), "stream"_a.none() = nb::none(), "or_result"_a = false,
           "continues"_a = false, "more"_a = false)
      .def("fetch", fetch, "timeout"_a.none(), "stream"_a.none() = nb::none())
      .def("fetch_one", fetch_one, "output"_a, "timeout"_a.none())
      .def("finish", [](Flow& self) { self.scheduler->finish(); })
      .def("finish_stream", [](Flow& self, const Stream& stream) { self.scheduler->finish(*stream.caller); })
      .def(
          "cancel",
          [](Flow& self, const Stream* stream) {
            self.scheduler->cancel(caller_of(stream).get());
            Orphans::all().release();
          },
          "stream"_a.none())
      .def("stop",
           [](Flow& self) {
             self.scheduler->stop();
             Orphans::all().release();
           })
      .def("check_process", [](const Flow& self) { self.scheduler->check_process(); })
      .def("stats", stats);
  nb::class_<Replica>(module, "_Replica")
      .def(nb::init<Flow&, int, int>(), nb::keep_alive<1, 2>())
      .def("take", &Replica::take)
      .def("pull", &Replica::pull, "input"_a, "timeout"_a.none())
      .def("waiting", &Replica::waiting)
      .def("works_in_vain", &Replica::works_in_vain)
      .def("emit", &Replica::emit, "row"_a, "items"_a, "span"_a.none(), "lane"_a)
      .def("fail", &Replica::report, "message"_a, "cause"_a.none());
  module.def("_map_shared", map_shared);
}

}  // namespace tensorgraft::python
