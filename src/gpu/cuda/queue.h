#pragma once

#include <memory>
#include <mutex>

#include "core/function_ref.h"
#include "gpu/cuda/libraries.h"
#include "gpu/device.h"

namespace tensorgraft::gpu::cuda {

/// A device's primary context, which PyTorch and others use too, and our one stream in it. Both are made when
/// they are first needed, as a context takes hundreds of megabytes of the GPU's memory.
class Queue {
 public:
  Queue(const Device& device, int handle) : device_(&device), handle_(handle) {}

  /// While it lives, the thread may call the driver. Afterwards the thread's state is as it was.
  class Entry {
   public:
    explicit Entry(const Queue& queue);
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;
    ~Entry();

   private:
    int capture_mode_ = kRelaxedCapture;
  };

  const Device& device() const { return *device_; }
  /// For clean-up, which has nobody to report to. It does nothing in a forked child.
  void quietly(FunctionRef<void()> calls) const noexcept;

  // The rest needs an Entry.

  /// For what a graph cannot hold, such as a wait. It throws while the thread is capturing.
  StreamObject* stream() const;
  /// Where the thread's next kernel goes: into the stream, or into the graph that it is capturing.
  StreamObject* stream_of_kernels() const;
  /// Counts a launch, unless it has only been captured.
  void count_launch() const;
  /// Held while several kernels that share a workspace are queued, so that no other thread's come between.
  std::mutex& workspace_mutex() const { return workspace_mutex_; }

  using Graph = std::shared_ptr<GraphExecObject>;
  /// The kernels that `ask` queues, none of which is run. Null if that fails in any way.
  Graph capture(FunctionRef<void()> ask) const;
  void launch(const Graph& graph) const;

  /// Makes what is queued on `later` from now on wait for what has been queued on `earlier`.
  void order(StreamObject* earlier, StreamObject* later) const;
  /// Returns once the stream's work so far is done.
  void wait() const;
  /// The same, but nothing stops it.
  void drain() const;
  /// The same for every stream in the context, whoever owns it.
  void wait_for_all_streams() const;

 private:
  ContextObject* context() const;

  const Device* device_;
  int handle_;
  mutable std::mutex opening_mutex_;
  mutable std::atomic<bool> is_open_ = false;
  mutable ContextObject* context_ = nullptr;
  mutable StreamObject* stream_ = nullptr;
  /// Nothing runs on this one, so that a capture takes in no other thread's work.
  mutable StreamObject* capture_stream_ = nullptr;
  mutable std::mutex capture_mutex_;
  mutable std::mutex workspace_mutex_;
};

/// A point in a stream. All of its life needs an Entry.
class Event {
 public:
  Event() { driver().create_event(&event_, kUntimedEvent); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { driver().destroy_event.unchecked(event_); }

  EventObject* get() const { return event_; }
  void record(StreamObject* stream) const { driver().record_event(event_, stream); }
  bool has_passed() const;
  /// Throws if the thread's Watch says so, and the GPU then goes on with what it has been given.
  void wait() const;

 private:
  EventObject* event_ = nullptr;
};

}  // namespace tensorgraft::gpu::cuda
