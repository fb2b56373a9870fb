#include "gpu/cuda/queue.h"

#include <chrono>
#include <thread>

#include "core/fail.h"
#include "core/threads/watch.h"

namespace tensorgraft::gpu::cuda {
namespace {

/// The queue whose kernels the thread is capturing.
thread_local const Queue* capturing = nullptr;

void pop_context() {
  ContextObject* popped = nullptr;
  driver().pop_context.unchecked(&popped);
}

}  // namespace

Queue::Entry::Entry(const Queue& queue) {
  queue.device().check_process();
  driver().push_context(queue.context());
  // In the default mode, allocating or asking after an event would spoil a graph that another library is
  // capturing on another thread.
  const Status status = driver().exchange_capture_mode.unchecked(&capture_mode_);
  if (status != 0) pop_context();
  driver().exchange_capture_mode.check(status);
}

Queue::Entry::~Entry() {
  driver().exchange_capture_mode.unchecked(&capture_mode_);
  pop_context();
}

ContextObject* Queue::context() const {
  if (is_open_) return context_;
  const std::lock_guard lock(opening_mutex_);
  if (context_ == nullptr) driver().retain_context(&context_, handle_);
  for (StreamObject** stream : {&stream_, &capture_stream_}) {
    if (*stream != nullptr) continue;
    driver().push_context(context_);
    const Status status = driver().create_stream.unchecked(stream, kNonBlockingStream);
    pop_context();
    driver().create_stream.check(status);
  }
  is_open_ = true;
  return context_;
}

void Queue::quietly(FunctionRef<void()> calls) const noexcept {
  if (device_->is_in_forked_child()) return;
  try {
    const Entry entry(*this);
    calls();
  } catch (const std::exception&) {
    // The driver has shut down, or has an error that the next run will report.
  }
}

StreamObject* Queue::stream() const {
  if (capturing == this) fail("a CUDA graph can hold only kernels");
  return stream_;
}

StreamObject* Queue::stream_of_kernels() const { return capturing == this ? capture_stream_ : stream_; }

void Queue::count_launch() const {
  if (capturing != this) ++device_->counts().launches;
}

Queue::Graph Queue::capture(FunctionRef<void()> ask) const {
  const std::lock_guard lock(capture_mutex_);
  const DriverApi& api = driver();
  if (api.begin_capture.unchecked(capture_stream_, kRelaxedCapture) != 0) return nullptr;
  bool is_whole = true;
  capturing = this;
  try {
    // A watch may run a signal's handler, whose kernels would end up in the graph.
    const WatchScope unwatched(nullptr);
    ask();
  } catch (const std::exception&) {
    is_whole = false;
  }
  capturing = nullptr;
  GraphObject* graph = nullptr;
  if (api.end_capture.unchecked(capture_stream_, &graph) != 0 || graph == nullptr) return nullptr;
  GraphExecObject* executable = nullptr;
  is_whole = is_whole && api.instantiate.unchecked(&executable, graph, 0) == 0;
  api.destroy_graph.unchecked(graph);
  if (!is_whole) return nullptr;
  // The driver lets a launch that is under way finish.
  return {executable,
          [this](GraphExecObject* made) { quietly([made] { driver().destroy_graph_exec(made); }); }};
}

void Queue::launch(const Graph& graph) const {
  const std::lock_guard lock(workspace_mutex_);
  driver().launch_graph(graph.get(), stream());
  count_launch();
}

void Queue::order(StreamObject* earlier, StreamObject* later) const {
  const Event event;
  event.record(earlier);
  driver().queue_wait(later, event.get(), 0);
}

void Queue::wait() const {
  const Event event;
  event.record(stream());
  ++device_->counts().waits;
  event.wait();
}

void Queue::drain() const {
  ++device_->counts().waits;
  driver().wait_for_stream(stream_);
}

void Queue::wait_for_all_streams() const {
  // The driver refuses this while one of the streams is capturing.
  const std::lock_guard lock(capture_mutex_);
  ++device_->counts().waits;
  driver().wait_for_context();
}

bool Event::has_passed() const {
  const Status status = driver().query_event.unchecked(event_);
  if (status != kNotReady) driver().query_event.check(status);
  return status == 0;
}

void Event::wait() const {
  using Clock = std::chrono::steady_clock;
  // The driver's own wait spins too, but cannot be stopped. A sleep overruns by about 50 us, so sleeping
  // begins where that and the sleep itself are each under 1% of the wait.
  constexpr std::chrono::milliseconds kSpin{10};
  const Clock::time_point start = Clock::now();
  while (!has_passed()) {
    check_after_pace();
    const Clock::duration waited = Clock::now() - start;
    waited < kSpin ? std::this_thread::yield()
                   : std::this_thread::sleep_for(std::min<Clock::duration>(waited / 128, kSpin));
  }
}

}  // namespace tensorgraft::gpu::cuda
