#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <deque>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "stand_in.h"

namespace stand_in {
namespace {

using Work = std::function<void()>;
using Graph = std::vector<Work>;

struct Stream {
  std::deque<Work> pending;
  int64_t done = 0;
  std::optional<Graph> capture;
  bool is_spoilt = false;

  int64_t end() const { return done + std::ssize(pending); }
  void run_to(int64_t position) {
    for (; done < position; ++done) {
      pending.front()();
      pending.pop_front();
    }
  }
};

struct Event {
  Stream* stream = nullptr;
  int64_t position = 0;
  bool was_asked = false;
};

struct Module {
  std::string name;  ///< Empty for what the real NVRTC made.
  int pointers = 0;
};

struct Block {
  std::vector<std::byte> bytes;
  int device;
};

struct Failure {
  std::string function;
  int skip;
  int status;
};

struct State {
  std::recursive_mutex mutex;
  std::string calls, broken;
  std::optional<Failure> failure;
  std::map<std::string, int64_t> settings = {
      {"version", 13000}, {"devices", 2}, {"architecture", 90}, {"memory", int64_t{1} << 30}};
  std::map<const void*, std::string> handles;
  int process = 0;
  int contexts[8] = {0, 1, 2, 3, 4, 5, 6, 7};
  Stream legacy;
  std::vector<Stream*> streams = {&legacy};
  std::map<uint64_t, Block> memory;
  /// The host crashes if it follows one of these.
  uint64_t next_address = uint64_t{1} << 55;
  std::map<const std::byte*, size_t> pinned;
};

State& all() {
  static auto* const state = new State;
  return *state;
}

thread_local std::vector<int*> current_contexts;
thread_local int capture_mode = 0;

Stream* stream_of(void* handle) {
  if (reinterpret_cast<uintptr_t>(handle) == 1) return &all().legacy;
  return is_handle("stream", handle) ? static_cast<Stream*>(handle) : nullptr;
}

Block* block_of(uint64_t address, size_t bytes, size_t* offset) {
  auto after = all().memory.upper_bound(address);
  if (after == all().memory.begin()) return nullptr;
  auto& [start, block] = *--after;
  *offset = address - start;
  return *offset + bytes <= block.bytes.size() ? &block : nullptr;
}

bool is_pinned(const void* host, size_t bytes) {
  const auto* first = static_cast<const std::byte*>(host);
  auto after = all().pinned.upper_bound(first);
  return after != all().pinned.begin() && (--after, first + bytes <= after->first + after->second);
}

int copy(void* stream, uint64_t address, const void* host, size_t bytes, bool is_upload) {
  REQUIRE(bytes > 0 && contents(address, bytes) != nullptr && is_pinned(host, bytes));
  REQUIRE(stream_of(stream) != nullptr && !stream_of(stream)->capture);
  return enqueue(stream, [=] {
    if (std::byte* there = contents(address, bytes))
      is_upload ? std::memcpy(there, host, bytes) : std::memcpy(const_cast<void*>(host), there, bytes);
  });
}

}  // namespace

std::recursive_mutex& mutex() { return all().mutex; }

int called(const std::string& function) {
  all().calls += "\n" + function;
  std::optional<Failure>& failure = all().failure;
  if (!failure || failure->function != function || failure->skip-- > 0) return 0;
  return std::exchange(failure, std::nullopt)->status;
}

void note(const std::string& detail) { all().calls += " " + detail; }

bool expect(bool holds, const std::string& rule) {
  if (!holds) all().broken += "\n" + rule;
  return holds;
}

int64_t setting(const std::string& name) { return all().settings[name]; }
bool has_context() { return !current_contexts.empty() && all().process == getpid(); }

void* make_handle(const char* kind, void* object) {
  all().handles[object] = kind;
  return object;
}

bool is_handle(const char* kind, const void* object) {
  return all().handles.contains(object) && all().handles[object] == kind;
}

bool end_handle(const char* kind, const void* object) {
  return is_handle(kind, object) && all().handles.erase(object) == 1;
}

std::byte* contents(uint64_t address, size_t bytes) {
  size_t offset = 0;
  Block* const block = block_of(address, bytes, &offset);
  return expect(block != nullptr, "memory is used only while it is allocated") ? &block->bytes[offset]
                                                                               : nullptr;
}

int enqueue(void* handle, Work work) {
  Stream* const stream = stream_of(handle);
  REQUIRE(stream != nullptr);
  if (stream->is_spoilt) return 901;
  stream->capture ? stream->capture->push_back(std::move(work)) : stream->pending.push_back(std::move(work));
  return 0;
}

extern "C" {

// For the tests.

void stand_in_set(const char* name, int64_t value) {
  const std::lock_guard lock(mutex());
  all().settings[name] = value;
}

void stand_in_fail(const char* function, int skip, int status) {
  all().failure = Failure{function, skip, status};
}

/// Returns the "calls" or the "broken" rules since it was last asked, or the kinds of the live "handles".
const char* stand_in_take(const char* which) {
  const std::lock_guard lock(mutex());
  thread_local std::string text;
  text.clear();
  if (which == std::string("calls")) text.swap(all().calls);
  if (which == std::string("broken")) {
    expect(current_contexts.empty() && capture_mode == 0, "the thread is left as it was found");
    for (const Stream* stream : all().streams) expect(!stream->capture, "every capture is ended");
    text.swap(all().broken);
  }
  if (which == std::string("handles")) {
    for (const auto& [object, kind] : all().handles) text += "\n" + kind;
    for (size_t i = 0; i < all().memory.size(); ++i) text += "\nmemory";
  }
  return text.c_str();
}

// The driver.

int cuInit(unsigned flags) {
  ENTER;
  REQUIRE(flags == 0);
  if (all().process != 0 && all().process != getpid()) return 3;
  all().process = getpid();
  return setting("devices") == 0 ? 100 : 0;
}

int cuDriverGetVersion(int* version) {
  ENTER;
  *version = static_cast<int>(setting("version"));
  return 0;
}

int cuGetErrorName(int /*error*/, const char** name) {
  *name = "CUDA_ERROR";
  return 0;
}

int cuDeviceGetCount(int* count) {
  ENTER;
  REQUIRE(all().process == getpid());
  *count = static_cast<int>(setting("devices"));
  return 0;
}

// A device's handle is not its number, so that mixing the two up shows.
int cuDeviceGet(int* device, int number) {
  ENTER;
  REQUIRE(number >= 0 && number < setting("devices"));
  *device = 100 + number;
  return 0;
}

int cuDeviceGetName(char* name, int length, int device) {
  ENTER;
  std::snprintf(name, length, "Stand-in %d", device - 100);
  return 0;
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
  ENTER;
  REQUIRE(device >= 100);
  *bytes = setting("memory");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  ENTER;
  REQUIRE(device >= 100 && (attribute == 16 || attribute == 75 || attribute == 76));
  const auto architecture = static_cast<int>(setting("architecture"));
  *value = attribute == 16 ? 4 : attribute == 75 ? architecture / 10 : architecture % 10;
  return 0;
}

int cuDevicePrimaryCtxRetain(void** context, int device) {
  ENTER;
  REQUIRE(device >= 100);
  *context = make_handle("context", &all().contexts[device - 100]);
  return 0;
}

int cuCtxPushCurrent_v2(void* context) {
  ENTER;
  REQUIRE(is_handle("context", context) && all().process == getpid());
  current_contexts.push_back(static_cast<int*>(context));
  return 0;
}

// The calls that undo something do so even when they fail, as there is nothing that a caller could do.
int cuCtxPopCurrent_v2(void** context) {
  const std::lock_guard lock(mutex());
  REQUIRE(has_context());
  *context = current_contexts.back();
  current_contexts.pop_back();
  return called(__func__);
}

int cuThreadExchangeStreamCaptureMode(int* mode) {
  const std::lock_guard lock(mutex());
  const int status = called(__func__);
  if (status == 0 || *mode == 0) std::swap(*mode, capture_mode);
  return status;
}

int cuCtxSynchronize() {
  ENTER_IN_CONTEXT;
  for (Stream* stream : all().streams) {
    REQUIRE(!stream->capture);
    stream->run_to(stream->end());
  }
  return 0;
}

int cuMemAlloc_v2(uint64_t* address, size_t bytes) {
  ENTER_IN_CONTEXT;
  REQUIRE(bytes > 0);
  size_t in_use = bytes;
  for (const auto& [start, block] : all().memory) in_use += block.bytes.size();
  if (in_use > static_cast<size_t>(setting("memory"))) return 2;
  *address = all().next_address;
  all().next_address += (bytes / 256 + 2) * 256;
  all().memory[*address] = {std::vector<std::byte>(bytes), *current_contexts.back()};
  return 0;
}

int cuMemFree_v2(uint64_t address) {
  ENTER_IN_CONTEXT;
  REQUIRE(all().memory.erase(address) == 1);
  return 0;
}

int cuMemHostAlloc(void** host, size_t bytes, unsigned /*flags*/) {
  ENTER_IN_CONTEXT;
  auto* const made = new std::byte[bytes];
  all().pinned[made] = bytes;
  *host = made;
  return 0;
}

int cuPointerGetAttribute(void* value, int attribute, uint64_t address) {
  ENTER;
  REQUIRE(attribute == 9);
  size_t offset = 0;
  const Block* const block = block_of(address, 1, &offset);
  if (block == nullptr) return kInvalidValue;
  *static_cast<int*>(value) = block->device;
  return 0;
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void* from, size_t bytes, void* stream) {
  ENTER_IN_CONTEXT;
  return copy(stream, to, from, bytes, true);
}

int cuMemcpyDtoHAsync_v2(void* to, uint64_t from, size_t bytes, void* stream) {
  ENTER_IN_CONTEXT;
  return copy(stream, from, to, bytes, false);
}

int cuStreamCreate(void** stream, unsigned flags) {
  ENTER_IN_CONTEXT;
  REQUIRE(flags == 1);
  *stream = make_handle("stream", all().streams.emplace_back(new Stream));
  return 0;
}

int cuStreamSynchronize(void* handle) {
  ENTER_IN_CONTEXT;
  Stream* const stream = stream_of(handle);
  REQUIRE(stream != nullptr && !stream->capture);
  stream->run_to(stream->end());
  return 0;
}

int cuStreamWaitEvent(void* stream, Event* event, unsigned flags) {
  ENTER_IN_CONTEXT;
  REQUIRE(flags == 0 && is_handle("event", event) && event->stream != nullptr);
  REQUIRE(event->stream != stream_of(stream));
  return enqueue(stream, [point = *event] { point.stream->run_to(point.position); });
}

int cuEventCreate(void** event, unsigned flags) {
  ENTER_IN_CONTEXT;
  REQUIRE(flags == 2);
  *event = make_handle("event", new Event);
  return 0;
}

int cuEventDestroy_v2(Event* event) {
  ENTER_IN_CONTEXT;
  REQUIRE(end_handle("event", event));
  delete event;
  return 0;
}

int cuEventRecord(Event* event, void* handle) {
  ENTER_IN_CONTEXT;
  Stream* const stream = stream_of(handle);
  REQUIRE(is_handle("event", event) && stream != nullptr && !stream->capture);
  *event = {stream, stream->end()};
  return 0;
}

/// The GPU gets as far as an event only when that is asked for the second time.
int cuEventQuery(Event* event) {
  ENTER_IN_CONTEXT;
  REQUIRE(is_handle("event", event));
  if (event->stream == nullptr || event->stream->done >= event->position) return 0;
  if (!std::exchange(event->was_asked, true) || setting("stalled") != 0) return 600;
  event->stream->run_to(event->position);
  return 0;
}

int cuModuleLoadData(void** module, const char* image) {
  ENTER_IN_CONTEXT;
  char name[100] = "";
  int pointers = 0;
  if (std::sscanf(image, "stand-in %99s %d", name, &pointers) != 2 && std::memcmp(image, "\177ELF", 4) != 0)
    return 200;
  *module = make_handle("module", new Module{name, pointers});
  return 0;
}

int cuModuleUnload(Module* module) {
  ENTER_IN_CONTEXT;
  REQUIRE(end_handle("module", module));
  delete module;
  return 0;
}

int cuModuleGetFunction(void** function, Module* module, const char* name) {
  ENTER_IN_CONTEXT;
  REQUIRE(is_handle("module", module) && (module->name.empty() || module->name == name));
  note(name);
  *function = make_handle("function", new Module{name, module->pointers});
  return 0;
}

int cuLaunchKernel(Module* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned /*shared_bytes*/, void* stream, void** values,
                   void** extra) {
  ENTER_IN_CONTEXT;
  REQUIRE(is_handle("function", function) && values != nullptr && extra == nullptr);
  REQUIRE(grid_x > 0 && grid_x <= INT32_MAX && grid_y * grid_z > 0);
  REQUIRE(block_x * block_y * block_z > 0 && block_x * block_y * block_z <= 1024);
  note(function->name);
  std::vector<uint64_t> addresses;
  for (int i = 0; i < function->pointers; ++i) addresses.push_back(*static_cast<uint64_t*>(values[i]));
  return enqueue(stream, [addresses] {
    for (const uint64_t address : addresses) contents(address, 1);
  });
}

int cuStreamBeginCapture_v2(Stream* stream, int mode) {
  ENTER_IN_CONTEXT;
  // The global mode, 0, would forbid every other thread to allocate.
  REQUIRE(is_handle("stream", stream) && !stream->capture && (mode == 1 || mode == 2));
  stream->capture.emplace();
  stream->is_spoilt = setting("spoils_captures") != 0;
  return 0;
}

int cuStreamEndCapture(Stream* stream, void** graph) {
  const std::lock_guard lock(mutex());
  const int status = called(__func__);
  REQUIRE(has_context() && is_handle("stream", stream) && stream->capture.has_value());
  const Graph captured = *std::exchange(stream->capture, std::nullopt);
  *graph = nullptr;
  if (std::exchange(stream->is_spoilt, false)) return 901;
  if (status == 0) *graph = make_handle("graph", new Graph(captured));
  return status;
}

int cuGraphDestroy(Graph* graph) {
  ENTER;
  REQUIRE(end_handle("graph", graph));
  delete graph;
  return 0;
}

int cuGraphInstantiateWithFlags(void** executable, Graph* graph, unsigned long long flags) {
  ENTER_IN_CONTEXT;
  REQUIRE(is_handle("graph", graph) && flags == 0);
  *executable = make_handle("executable", new Graph(*graph));
  return 0;
}

int cuGraphLaunch(Graph* executable, void* stream) {
  ENTER_IN_CONTEXT;
  REQUIRE(is_handle("executable", executable) && stream_of(stream) != nullptr && !stream_of(stream)->capture);
  return enqueue(stream, [graph = *executable] {
    for (const Work& work : graph) work();
  });
}

int cuGraphExecDestroy(Graph* executable) {
  ENTER;
  REQUIRE(end_handle("executable", executable));
  delete executable;
  return 0;
}

}  // extern "C"

}  // namespace stand_in
