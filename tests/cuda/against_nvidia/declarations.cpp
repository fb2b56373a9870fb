// Compiles only if src/gpu/cuda/api.h agrees with NVIDIA's headers.

#include "gpu/cuda/api.h"

#include <cublasLt.h>
#include <cuda.h>
#include <nvrtc.h>

#include <string_view>
#include <type_traits>

namespace ours = tensorgraft::gpu::cuda;
using namespace ours;

/// How we spell one of NVIDIA's types.
template <class T>
struct Ours {
  static_assert(!std::is_enum_v<T> || sizeof(T) == sizeof(int));
  using Type = std::conditional_t<std::is_enum_v<T>, int, T>;
};
template <class T>
struct Ours<T*> {
  using Type = typename Ours<T>::Type*;
};
template <class T>
struct Ours<const T> {
  using Type = const typename Ours<T>::Type;
};
template <class Result, class... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = typename Ours<Result>::Type(typename Ours<Parameters>::Type...);
};

#define SPELT(theirs, name) \
  template <>               \
  struct Ours<theirs> {     \
    using Type = name;      \
  };
SPELT(void, void)
SPELT(CUcontext, ours::ContextObject*)
SPELT(CUstream, ours::StreamObject*)
SPELT(CUevent, ours::EventObject*)
SPELT(CUmodule, ours::ModuleObject*)
SPELT(CUfunction, ours::FunctionObject*)
SPELT(CUgraph, ours::GraphObject*)
SPELT(CUgraphExec, ours::GraphExecObject*)
SPELT(nvrtcProgram, ours::ProgramObject*)
SPELT(cublasLtHandle_t, ours::LtObject*)
SPELT(cublasLtMatmulDesc_t, ours::MatmulObject*)
SPELT(cublasLtMatrixLayout_t, ours::LayoutObject*)
SPELT(cublasLtMatmulPreference_t, ours::PreferenceObject*)
SPELT(cublasLtMatmulAlgo_t, ours::Algorithm)
SPELT(cublasLtMatmulHeuristicResult_t, ours::Heuristic)

// The headers make an old name stand for its newest version, so a symbol that is a macro is out of date.
#define EXPANDED(symbol) TEXT(symbol)
#define TEXT(symbol) #symbol
#define CHECK_FUNCTION(name, symbol, ...)                                                          \
  static_assert(std::is_same_v<Ours<decltype(symbol)>::Type, ours::Status(__VA_ARGS__)>, #symbol); \
  static_assert(std::string_view(#symbol) == EXPANDED(symbol));
TENSORGRAFT_DRIVER_FUNCTIONS(CHECK_FUNCTION)
TENSORGRAFT_NVRTC_FUNCTIONS(CHECK_FUNCTION)
TENSORGRAFT_LT_FUNCTIONS(CHECK_FUNCTION)

#define CHECK_CONSTANT(name, theirs, value) static_assert(ours::name == theirs, #theirs);
TENSORGRAFT_CUDA_CONSTANTS(CHECK_CONSTANT)
static_assert(CUDA_SUCCESS == 0 && NVRTC_SUCCESS == 0 && CUBLAS_STATUS_SUCCESS == 0);

using Result = cublasLtMatmulHeuristicResult_t;
static_assert(sizeof(ours::Algorithm) == sizeof(cublasLtMatmulAlgo_t));
static_assert(sizeof(ours::Heuristic) == sizeof(Result) && alignof(ours::Heuristic) == alignof(Result));
static_assert(offsetof(ours::Heuristic, algorithm) == offsetof(Result, algo));
static_assert(offsetof(ours::Heuristic, state) == offsetof(Result, state));

int main() { return reinterpret_cast<uintptr_t>(CU_STREAM_LEGACY) == ours::kLegacyStream ? 0 : 1; }
