// What OpenCL C 1.2 and CUDA spell differently, and how each element type is read and written. Ahead of this
// come the macros that gpu/launch.h describes. A kernel is `KERNEL { OFFSETS; ... }`.

#define JOIN_TOKENS(a, b) a##b
#define JOIN(a, b) JOIN_TOKENS(a, b)

typedef INDEX Index;
typedef unsigned INDEX Unsigned;

#ifdef __CUDACC_RTC__

typedef signed char SignedByte;

#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS) NAME(PARAMETERS)
#define FUNCTION static __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__ __align__(16)
#define IN_SHARED
#define THREAD ((int)threadIdx.x)
#define GROUP ((Index)blockIdx.x)
#define BARRIER __syncthreads()
#define READS(name) const JOIN(stored_, TYPE_##name) * name
#define WRITES(name) JOIN(stored_, TYPE_##name) * name
#define OFFSET(name)
#define UNROLL _Pragma("unroll")
// An array stays in registers only if every loop over it is unrolled.
#define UNROLL_FOR_REGISTERS UNROLL
// For a long loop that would otherwise wait for each of its loads in turn.
#define OVERLAP_LOADS _Pragma("unroll 16")
// A product that is rounded before anything is added to it.
#define TIMES(a, b) __fmul_rn(a, b)
#define as_float __uint_as_float
#define as_uint __float_as_uint
#define INFINITY as_float(0x7F800000u)
#define NAN as_float(0x7FC00000u)

FUNCTION float from_float16(unsigned short bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}

FUNCTION unsigned short to_float16(float x) {
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}

#else

typedef char SignedByte;

#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void NAME(PARAMETERS)
#define FUNCTION static inline __attribute__((always_inline))
#define GLOBAL __global
#define SHARED __local __attribute__((aligned(16)))
#define IN_SHARED __local
#define THREAD ((int)get_local_id(0))
#define GROUP ((Index)get_group_id(0))
// As CUDA's does, it orders global memory too: a kernel that works in place overwrites what others have read.
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define READS(name) __global const JOIN(stored_, TYPE_##name) * name, ulong name##_bytes
#define WRITES(name) __global JOIN(stored_, TYPE_##name) * name, ulong name##_bytes
#define OFFSET(name) name += name##_bytes / sizeof(*name);
#define UNROLL _Pragma("unroll")
#ifdef POCL_DEVICE_ADDRESS_BITS
#define UNROLL_FOR_REGISTERS
#else
#define UNROLL_FOR_REGISTERS UNROLL
#endif
#define OVERLAP_LOADS
// OpenCL fuses only within one expression.
#define TIMES(a, b) ((a) * (b))

FUNCTION float from_float16(unsigned short bits) { return vload_half(0, (const half*)&bits); }

FUNCTION unsigned short to_float16(float x) {
  unsigned short bits;
  vstore_half_rte(x, 0, (half*)&bits);
  return bits;
}

#endif

#define ELEMENT (GROUP * THREADS + THREAD)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b)-1) / (b))
#define IS_FINITE(x) (fabs(x) < INFINITY)

// Unlike fmax and fmin, these two pass a NaN on.
FUNCTION float larger(float a, float b) { return a > b || a != a ? a : b; }
FUNCTION float smaller(float a, float b) { return a < b || a != a ? a : b; }

FUNCTION float from_bfloat16(unsigned short bits) { return as_float((unsigned)bits << 16); }

FUNCTION unsigned short to_bfloat16(float x) {
  const unsigned bits = as_uint(x);
  return x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

// For each element type: how it is stored, the type in which it is computed, and the ways between the two.
#define ELEMENT_TYPE(name, Stored, Value) \
  typedef Stored stored_##name;           \
  typedef Value value_##name;
#define PLAIN_TYPE(name, Stored, Value)               \
  ELEMENT_TYPE(name, Stored, Value)                   \
  FUNCTION Value from_##name(Stored x) { return x; } \
  FUNCTION Stored to_##name(Value x) { return (Stored)x; }

ELEMENT_TYPE(float16, unsigned short, float)
ELEMENT_TYPE(bfloat16, unsigned short, float)
PLAIN_TYPE(float32, float, float)
PLAIN_TYPE(int64, long, long)
PLAIN_TYPE(int32, int, int)
PLAIN_TYPE(int16, short, int)
PLAIN_TYPE(uint16, unsigned short, int)
PLAIN_TYPE(int8, SignedByte, int)
PLAIN_TYPE(uint8, unsigned char, int)
PLAIN_TYPE(bool, unsigned char, int)

#define VALUE_OF(array) JOIN(value_, TYPE_##array)
#define STORED_OF(array) JOIN(stored_, TYPE_##array)
#define LOAD(array, at) JOIN(from_, TYPE_##array)(array[at])
#define STORE(array, at, x) (array[at] = JOIN(to_, TYPE_##array)(x))
