#pragma once

// The part of OpenCL 1.2 that we call. The loader is opened when it is first needed.

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tensorgraft::gpu::opencl {

/// Any of OpenCL's objects.
using Handle = void*;
using Status = int32_t;

inline constexpr Status kSuccess = 0;
inline constexpr Status kAllocationFailure = -4;
inline constexpr Status kOutOfResources = -5;
inline constexpr Status kOutOfHostMemory = -6;
inline constexpr Status kInvalidBufferSize = -61;

inline constexpr uint64_t kGpu = 1 << 2;
inline constexpr uint64_t kAnyDevice = 0xFFFFFFFF;
inline constexpr uint64_t kReadWrite = 1 << 0;
inline constexpr uint64_t kCorrectlyRoundedDivision = 1 << 7;

inline constexpr uint32_t kDeviceType = 0x1000;
inline constexpr uint32_t kComputeUnits = 0x1002;
inline constexpr uint32_t kLargestGroup = 0x1004;
inline constexpr uint32_t kFloatAbilities = 0x101B;
inline constexpr uint32_t kGlobalMemory = 0x101F;
inline constexpr uint32_t kDeviceName = 0x102B;
inline constexpr uint32_t kDriverVersion = 0x102D;
inline constexpr uint32_t kDeviceVersion = 0x102F;
inline constexpr uint32_t kBinarySizes = 0x1165;
inline constexpr uint32_t kBinaries = 0x1166;
inline constexpr uint32_t kBuildLog = 0x1183;
inline constexpr uint32_t kExecutionStatus = 0x11D3;

// clang-format off
#define TENSORGRAFT_OPENCL_CALLS(CALL) \
  CALL(Status, GetPlatformIDs, uint32_t, Handle*, uint32_t*) \
  CALL(Status, GetDeviceIDs, Handle, uint64_t, uint32_t, Handle*, uint32_t*) \
  CALL(Status, GetDeviceInfo, Handle, uint32_t, size_t, void*, size_t*) \
  CALL(Handle, CreateContext, const intptr_t*, uint32_t, const Handle*, void*, void*, Status*) \
  CALL(Handle, CreateCommandQueue, Handle, Handle, uint64_t, Status*) \
  CALL(Handle, CreateBuffer, Handle, uint64_t, size_t, void*, Status*) \
  CALL(Status, ReleaseMemObject, Handle) \
  CALL(Handle, CreateProgramWithSource, Handle, uint32_t, const char**, const size_t*, Status*) \
  CALL(Handle, CreateProgramWithBinary, Handle, uint32_t, const Handle*, const size_t*, const char**, Status*, Status*) \
  CALL(Status, BuildProgram, Handle, uint32_t, const Handle*, const char*, void*, void*) \
  CALL(Status, GetProgramInfo, Handle, uint32_t, size_t, void*, size_t*) \
  CALL(Status, GetProgramBuildInfo, Handle, Handle, uint32_t, size_t, void*, size_t*) \
  CALL(Status, ReleaseProgram, Handle) \
  CALL(Handle, CreateKernel, Handle, const char*, Status*) \
  CALL(Status, SetKernelArg, Handle, uint32_t, size_t, const void*) \
  CALL(Status, ReleaseKernel, Handle) \
  CALL(Status, EnqueueNDRangeKernel, Handle, Handle, uint32_t, const size_t*, const size_t*, const size_t*, uint32_t, const Handle*, Handle*) \
  CALL(Status, EnqueueWriteBuffer, Handle, Handle, uint32_t, size_t, size_t, const void*, uint32_t, const Handle*, Handle*) \
  CALL(Status, EnqueueReadBuffer, Handle, Handle, uint32_t, size_t, size_t, void*, uint32_t, const Handle*, Handle*) \
  CALL(Status, EnqueueMarkerWithWaitList, Handle, uint32_t, const Handle*, Handle*) \
  CALL(Status, GetEventInfo, Handle, uint32_t, size_t, void*, size_t*) \
  CALL(Status, ReleaseEvent, Handle) \
  CALL(Status, Flush, Handle)
// clang-format on

struct Api {
#define TENSORGRAFT_MEMBER(Result, name, ...) Result (*name)(__VA_ARGS__);
  TENSORGRAFT_OPENCL_CALLS(TENSORGRAFT_MEMBER)
#undef TENSORGRAFT_MEMBER
};

/// Throws, with the remedy, if there is no loader.
const Api& api();

/// Throws unless the call succeeded. `doing` follows "failed to".
void check(Status status, std::string_view doing);

}  // namespace tensorgraft::gpu::opencl
