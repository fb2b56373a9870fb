#pragma once

// What the stand-ins for NVIDIA's three libraries share. They record each call, hold it to the rules in
// NVIDIA's documents, and fail it on request. Copies and cuBLASLt's products really happen, but as late as
// those rules allow. Kernels do nothing.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string>

namespace stand_in {

/// Held throughout each call.
std::recursive_mutex& mutex();
/// Records a call, and returns the status with which it is to fail, or 0.
int called(const std::string& function);
/// Adds to the record of the latest call.
void note(const std::string& detail);
/// Records that a rule is broken unless `holds`, which it returns.
bool expect(bool holds, const std::string& rule);
int64_t setting(const std::string& name);
bool has_context();

void* make_handle(const char* kind, void* object);
bool is_handle(const char* kind, const void* object);
bool end_handle(const char* kind, const void* object);

/// Where the bytes at a device's address really are. Null, and a broken rule, if they are not all allocated.
std::byte* contents(uint64_t address, size_t bytes);
/// Puts work in a stream, or in the graph that it is capturing.
int enqueue(void* stream, std::function<void()> work);

inline constexpr int kInvalidValue = 1;

}  // namespace stand_in

#define ENTER                                    \
  const std::lock_guard lock(stand_in::mutex()); \
  if (const int status = stand_in::called(__func__)) return status
#define REQUIRE(condition)                                                        \
  if (!stand_in::expect(condition, std::string(__func__) + " needs " #condition)) \
  return stand_in::kInvalidValue
#define ENTER_IN_CONTEXT \
  ENTER;                 \
  REQUIRE(stand_in::has_context())
