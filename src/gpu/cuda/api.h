#pragma once

// What we use of NVIDIA's driver, NVRTC and cuBLASLt, declared here so that the build needs none of their
// headers. tests/gpu/against_nvidia checks every line against those.

#include <cstddef>
#include <cstdint>

namespace tensorgraft::gpu::cuda {

/// Zero for success in all three libraries.
using Status = int;
using Address = unsigned long long;

// Only pointers to these exist.
struct ContextObject;
struct StreamObject;
struct EventObject;
struct ModuleObject;
struct FunctionObject;
struct GraphObject;
struct GraphExecObject;
struct ProgramObject;
struct LtObject;
struct MatmulObject;
struct LayoutObject;
struct PreferenceObject;

struct Algorithm {
  uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspace_bytes;
  Status state;
  float waves;
  int reserved[4];
};

/// X(our name, NVIDIA's name, value)
#define TENSORGRAFT_CUDA_CONSTANTS(X)                                      \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                             \
  X(kNotInitialized, CUDA_ERROR_NOT_INITIALIZED, 3)                        \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                             \
  X(kDeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE, 46)                 \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                  \
  X(kUnsupportedPtx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)              \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                  \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                      \
  X(kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                        \
  X(kIllegalInstruction, CUDA_ERROR_ILLEGAL_INSTRUCTION, 715)              \
  X(kMisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS, 716)                \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                          \
  X(kDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 803)               \
  X(kCompatibilityRefused, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE, 804) \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)        \
  X(kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)    \
  X(kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)    \
  X(kDeviceOfPointer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)              \
  X(kNonBlockingStream, CU_STREAM_NON_BLOCKING, 1)                         \
  X(kUntimedEvent, CU_EVENT_DISABLE_TIMING, 2)                             \
  X(kRelaxedCapture, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                    \
  X(kLtAllocationFailed, CUBLAS_STATUS_ALLOC_FAILED, 3)                    \
  X(kLtNotSupported, CUBLAS_STATUS_NOT_SUPPORTED, 15)                      \
  X(kRealFloat32, CUDA_R_32F, 0)                                           \
  X(kRealFloat16, CUDA_R_16F, 2)                                           \
  X(kRealBFloat16, CUDA_R_16BF, 14)                                        \
  X(kComputeFloat32, CUBLAS_COMPUTE_32F, 68)                               \
  X(kComputeTF32, CUBLAS_COMPUTE_32F_FAST_TF32, 77)                        \
  X(kAsItLies, CUBLAS_OP_N, 0)                                             \
  X(kTransposed, CUBLAS_OP_T, 1)                                           \
  X(kTransposeFirst, CUBLASLT_MATMUL_DESC_TRANSA, 3)                       \
  X(kTransposeSecond, CUBLASLT_MATMUL_DESC_TRANSB, 4)                      \
  X(kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE, 7)                           \
  X(kBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER, 8)                    \
  X(kBiasEpilogue, CUBLASLT_EPILOGUE_BIAS, 4)                              \
  X(kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 5)                    \
  X(kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, 6)          \
  X(kWorkspaceBytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, 1)          \
  X(kAlignmentOfFirst, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, 5)      \
  X(kAlignmentOfSecond, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, 6)     \
  X(kAlignmentOfAddend, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, 7)     \
  X(kAlignmentOfResult, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, 8)

#define TENSORGRAFT_DEFINE(ours, theirs, value) inline constexpr int ours = value;
TENSORGRAFT_CUDA_CONSTANTS(TENSORGRAFT_DEFINE)
#undef TENSORGRAFT_DEFINE

/// The default stream, as the driver and DLPack both number it.
inline constexpr uintptr_t kLegacyStream = 1;

/// X(our name, symbol, parameters...). All return a Status, and all exist from CUDA 12.0 on.
#define TENSORGRAFT_DRIVER_FUNCTIONS(X)                                                                  \
  X(init, cuInit, unsigned)                                                                              \
  X(version, cuDriverGetVersion, int*)                                                                   \
  X(error_name, cuGetErrorName, int, const char**)                                                       \
  X(device_count, cuDeviceGetCount, int*)                                                                \
  X(device, cuDeviceGet, int*, int)                                                                      \
  X(device_name, cuDeviceGetName, char*, int, int)                                                       \
  X(device_memory, cuDeviceTotalMem_v2, size_t*, int)                                                    \
  X(device_attribute, cuDeviceGetAttribute, int*, int, int)                                              \
  X(retain_context, cuDevicePrimaryCtxRetain, ContextObject**, int)                                      \
  X(push_context, cuCtxPushCurrent_v2, ContextObject*)                                                   \
  X(pop_context, cuCtxPopCurrent_v2, ContextObject**)                                                    \
  X(wait_for_context, cuCtxSynchronize, void)                                                            \
  X(allocate, cuMemAlloc_v2, Address*, size_t)                                                           \
  X(free, cuMemFree_v2, Address)                                                                         \
  X(allocate_pinned, cuMemHostAlloc, void**, size_t, unsigned)                                           \
  X(pointer_attribute, cuPointerGetAttribute, void*, int, Address)                                       \
  X(upload, cuMemcpyHtoDAsync_v2, Address, const void*, size_t, StreamObject*)                           \
  X(download, cuMemcpyDtoHAsync_v2, void*, Address, size_t, StreamObject*)                               \
  X(create_stream, cuStreamCreate, StreamObject**, unsigned)                                             \
  X(wait_for_stream, cuStreamSynchronize, StreamObject*)                                                 \
  X(queue_wait, cuStreamWaitEvent, StreamObject*, EventObject*, unsigned)                                \
  X(create_event, cuEventCreate, EventObject**, unsigned)                                                \
  X(destroy_event, cuEventDestroy_v2, EventObject*)                                                      \
  X(record_event, cuEventRecord, EventObject*, StreamObject*)                                            \
  X(query_event, cuEventQuery, EventObject*)                                                             \
  X(load_module, cuModuleLoadData, ModuleObject**, const void*)                                          \
  X(unload_module, cuModuleUnload, ModuleObject*)                                                        \
  X(find_function, cuModuleGetFunction, FunctionObject**, ModuleObject*, const char*)                    \
  X(launch, cuLaunchKernel, FunctionObject*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
    unsigned, StreamObject*, void**, void**)                                                             \
  X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, int*)                                      \
  X(begin_capture, cuStreamBeginCapture_v2, StreamObject*, int)                                          \
  X(end_capture, cuStreamEndCapture, StreamObject*, GraphObject**)                                       \
  X(destroy_graph, cuGraphDestroy, GraphObject*)                                                         \
  X(instantiate, cuGraphInstantiateWithFlags, GraphExecObject**, GraphObject*, unsigned long long)       \
  X(launch_graph, cuGraphLaunch, GraphExecObject*, StreamObject*)                                        \
  X(destroy_graph_exec, cuGraphExecDestroy, GraphExecObject*)

#define TENSORGRAFT_NVRTC_FUNCTIONS(X)                                                              \
  X(version, nvrtcVersion, int*, int*)                                                              \
  X(architecture_count, nvrtcGetNumSupportedArchs, int*)                                            \
  X(architectures, nvrtcGetSupportedArchs, int*)                                                    \
  X(create, nvrtcCreateProgram, ProgramObject**, const char*, const char*, int, const char* const*, \
    const char* const*)                                                                             \
  X(destroy, nvrtcDestroyProgram, ProgramObject**)                                                  \
  X(compile, nvrtcCompileProgram, ProgramObject*, int, const char* const*)                          \
  X(log_size, nvrtcGetProgramLogSize, ProgramObject*, size_t*)                                      \
  X(log, nvrtcGetProgramLog, ProgramObject*, char*)                                                 \
  X(cubin_size, nvrtcGetCUBINSize, ProgramObject*, size_t*)                                         \
  X(cubin, nvrtcGetCUBIN, ProgramObject*, char*)                                                    \
  X(ptx_size, nvrtcGetPTXSize, ProgramObject*, size_t*)                                             \
  X(ptx, nvrtcGetPTX, ProgramObject*, char*)

#define TENSORGRAFT_LT_FUNCTIONS(X)                                                                    \
  X(create, cublasLtCreate, LtObject**)                                                                \
  X(create_matmul, cublasLtMatmulDescCreate, MatmulObject**, int, int)                                 \
  X(set_matmul, cublasLtMatmulDescSetAttribute, MatmulObject*, int, const void*, size_t)               \
  X(destroy_matmul, cublasLtMatmulDescDestroy, MatmulObject*)                                          \
  X(create_layout, cublasLtMatrixLayoutCreate, LayoutObject**, int, uint64_t, uint64_t, int64_t)       \
  X(set_layout, cublasLtMatrixLayoutSetAttribute, LayoutObject*, int, const void*, size_t)             \
  X(destroy_layout, cublasLtMatrixLayoutDestroy, LayoutObject*)                                        \
  X(create_preference, cublasLtMatmulPreferenceCreate, PreferenceObject**)                             \
  X(set_preference, cublasLtMatmulPreferenceSetAttribute, PreferenceObject*, int, const void*, size_t) \
  X(destroy_preference, cublasLtMatmulPreferenceDestroy, PreferenceObject*)                            \
  X(choose, cublasLtMatmulAlgoGetHeuristic, LtObject*, MatmulObject*, LayoutObject*, LayoutObject*,    \
    LayoutObject*, LayoutObject*, PreferenceObject*, int, Heuristic*, int*)                            \
  X(multiply, cublasLtMatmul, LtObject*, MatmulObject*, const void*, const void*, LayoutObject*,       \
    const void*, LayoutObject*, const void*, const void*, LayoutObject*, void*, LayoutObject*,         \
    const Algorithm*, void*, size_t, StreamObject*)

/// Throws an Error that names the function and, if there is one, the remedy.
using Complain = void (*)(const char* function, Status status);

template <class Signature>
struct Function;

/// Calling it throws if it fails. `unchecked` leaves the status to the caller.
template <class... Parameters>
struct Function<Status(Parameters...)> {
  Status (*unchecked)(Parameters...) = nullptr;
  const char* symbol = nullptr;
  Complain complain = nullptr;

  void check(Status status) const {
    if (status != 0) complain(symbol, status);
  }
  void operator()(Parameters... arguments) const { check(unchecked(arguments...)); }
};

#define TENSORGRAFT_DECLARE(ours, symbol, ...) Function<Status(__VA_ARGS__)> ours;
struct DriverApi {
  TENSORGRAFT_DRIVER_FUNCTIONS(TENSORGRAFT_DECLARE)
};
struct NvrtcApi {
  TENSORGRAFT_NVRTC_FUNCTIONS(TENSORGRAFT_DECLARE)
};
struct LtApi {
  TENSORGRAFT_LT_FUNCTIONS(TENSORGRAFT_DECLARE)
};
#undef TENSORGRAFT_DECLARE

inline Address address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace tensorgraft::gpu::cuda
