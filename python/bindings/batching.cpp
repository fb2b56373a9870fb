#include "tensorgraft/batching.h"

#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <utility>

#include "arrays.h"
#include "core/fail.h"
#include "session.h"
#include "signals.h"

namespace tensorgraft::python {
namespace {

using nb::literals::operator""_a;

struct Answer {
  int64_t number;
  Outputs outputs;
  std::exception_ptr error;
};

/// Answers for an event loop, which watches a descriptor that is readable while there are some.
class Answers {
 public:
  Answers() {
    if (descriptor_ < 0) fail(ErrorKind::kFile, "cannot make an eventfd: {}", std::strerror(errno));
  }
  Answers(const Answers&) = delete;
  Answers& operator=(const Answers&) = delete;
  ~Answers() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void add(Answer answer) {
    const std::lock_guard lock(mutex_);
    if (answers_.empty()) eventfd_write(descriptor_, 1);
    answers_.push_back(std::move(answer));
  }

  std::vector<Answer> take() {
    const std::lock_guard lock(mutex_);
    eventfd_t count = 0;
    eventfd_read(descriptor_, &count);
    return std::exchange(answers_, {});
  }

 private:
  int descriptor_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  std::mutex mutex_;
  std::vector<Answer> answers_;
};

struct Mailbox {
  std::shared_ptr<Answers> answers = std::make_shared<Answers>();
};

struct Ticket {
  std::shared_ptr<std::atomic<bool>> is_cancelled = std::make_shared<std::atomic<bool>>(false);
};

struct Batching {
  /// The session waits for its threads, which may need the GIL for an operator that is written in Python.
  ~Batching() {
    const ReleasedGil released;
    session.reset();
  }

  std::unique_ptr<BatchingSession> session;
};

int count_from(nb::handle value, const char* name) {
  int count = 0;
  if (!nb::try_cast(value, count)) fail("{} must be a count but is {}", name, nb::repr(value).c_str());
  return count;
}

void construct(Batching* self, nb::handle model, nb::handle threads, nb::handle precision, nb::handle device,
               nb::handle max_batch, nb::handle runs, nb::handle memory_limit) {
  SessionOptions options = session_options_from(threads, nb::str("tuned"), precision);
  options.device = text_from(device);
  const BatchingOptions batching = {count_from(max_batch, "max_batch"), count_from(runs, "runs"),
                                    limits_from(nb::none(), memory_limit).memory_limit};
  const Graph graph = graph_from(model);
  std::unique_ptr<BatchingSession> session;
  run_interruptibly([&] { session = std::make_unique<BatchingSession>(graph, options, batching); });
  new (self) Batching{std::move(session)};
}

nb::dict run(const Batching& self, nb::handle mapping, nb::handle timeout) {
  const RunOptions limits = limits_from(timeout, nb::none());
  Borrower borrower;
  const Feeds feeds = feeds_from(mapping, self.session->inputs(), borrower);
  SignalWatch signals;
  Outputs outputs;
  run_released(signals,
               [&] { outputs = self.session->run(feeds, limits.timeout, [&] { return signals.raised(); }); });
  return to_python(outputs);
}

Ticket submit(const Batching& self, nb::handle mapping, const Mailbox& mailbox, int64_t number) {
  Borrower borrower;
  Ticket ticket;
  self.session->submit(
      feeds_from(mapping, self.session->inputs(), borrower),
      [answers = mailbox.answers, number](Outputs outputs, std::exception_ptr error) {
        answers->add({number, std::move(outputs), std::move(error)});
      },
      [flag = ticket.is_cancelled] { return flag->load(); });
  return ticket;
}

nb::object opened(const Answer& answer) {
  // Called from Python, an error passes through nanobind's translators.
  const nb::object open = nb::cpp_function([&answer] {
    if (answer.error) std::rethrow_exception(answer.error);
    return to_python(answer.outputs);
  });
  try {
    return open();
  } catch (const nb::python_error& error) {
    return nb::borrow(error.value());
  }
}

nb::list collect(const Mailbox& mailbox) {
  nb::list answers;
  for (const Answer& answer : mailbox.answers->take())
    answers.append(nb::make_tuple(answer.number, opened(answer)));
  return answers;
}

nb::tuple stats(const Batching& self) {
  const BatchingStats counts = self.session->stats();
  return nb::make_tuple(counts.requests, counts.batches, counts.queued);
}

}  // namespace

void bind_batching(nb::module_& module) {
  nb::class_<Mailbox>(module, "_Mailbox")
      .def(nb::init<>())
      .def("fileno", [](const Mailbox& mailbox) { return mailbox.answers->descriptor(); })
      .def("collect", collect);
  nb::class_<Ticket>(module, "_Ticket").def("cancel", [](Ticket& ticket) { *ticket.is_cancelled = true; });
  nb::class_<Batching>(module, "_BatchingSession")
      .def("__init__", construct, "model"_a.none(), "threads"_a.none(), "precision"_a.none(),
           "device"_a.none(), "max_batch"_a.none(), "runs"_a.none(), "memory_limit"_a.none())
      .def_prop_ro("inputs", [](const Batching& self) { return to_python(self.session->inputs()); })
      .def_prop_ro("outputs", [](const Batching& self) { return to_python(self.session->outputs()); })
      .def_prop_ro("joins", [](const Batching& self) { return self.session->joins(); })
      .def("stats", stats)
      .def("run", run, "feeds"_a.none(), "timeout"_a.none())
      .def("submit", submit, "feeds"_a.none(), "mailbox"_a, "number"_a);
}

}  // namespace tensorgraft::python
