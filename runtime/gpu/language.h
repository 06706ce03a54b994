// The language of the GPU kernels, which is both OpenCL C 1.2 and CUDA C. GK_THREADS, the size
// of every block, is defined before it. So are GK_INDEX and GK_COUNT, the signed and the unsigned
// type of indices, which have 32 bits unless the model needs more.
#ifndef GRAPHCC_RUNTIME_GPU_LANGUAGE_H
#define GRAPHCC_RUNTIME_GPU_LANGUAGE_H

#ifdef __OPENCL_VERSION__
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#define ptrdiff_t GK_INDEX
#define size_t GK_COUNT
typedef char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef uchar uint8_t;
typedef ushort uint16_t;
typedef uint uint32_t;
typedef ulong uint64_t;
#define INT64_MIN LONG_MIN
#define INT64_MAX LONG_MAX
#define UINT64_MAX ULONG_MAX
#define GK_ENTRY __kernel __attribute__((reqd_work_group_size(GK_THREADS, 1, 1))) void
#define GK_DEVICE static inline __attribute__((always_inline))
#define GK_GLOBAL __global
#define GK_LOCAL __local
#define GK_SHARED __local
#define GK_RESTRICT restrict
#define GK_THREAD ((int)get_local_id(0))
#define GK_BLOCK ((int)get_group_id(0))
#define GK_SYNC barrier(CLK_LOCAL_MEM_FENCE)
#define GK_SYNC_ALL barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#else
typedef GK_INDEX ptrdiff_t;
typedef GK_COUNT size_t;
#define GK_ENTRY static __global__ void __launch_bounds__(GK_THREADS, 1)
#define GK_DEVICE static __device__ __forceinline__ __attribute__((unused))
#define GK_GLOBAL
#define GK_LOCAL
#define GK_SHARED __shared__
#define GK_RESTRICT __restrict__
#define GK_THREAD ((int)threadIdx.x)
#define GK_BLOCK ((int)blockIdx.x)
#define GK_SYNC __syncthreads()
#define GK_SYNC_ALL __syncthreads()
#endif

// PoCL runs a block as loops between barriers, and goes wrong around a barrier that may be skipped.
// So there a block goes through all the code, with no work in that which is not its own.
#ifdef POCL_DEVICE_ADDRESS_BITS
#define GK_ENTERS(is_busy) 1
#define GK_WORK(is_busy, amount) ((is_busy) ? (amount) : 0)
#define GK_STOP stopped = 1
#else
#define GK_ENTERS(is_busy) (is_busy)
#define GK_WORK(is_busy, amount) (amount)
#define GK_STOP return
#endif

#define GK_FUNCTION GK_DEVICE
#define GK_UNROLL _Pragma("unroll")
#define GK_UNROLL_SOME _Pragma("unroll 4")
#define GK_NO_UNROLL _Pragma("unroll 1")

// Four elements that are loaded or stored with one instruction.
#define GK_RUN(type)                                            \
    typedef struct __attribute__((aligned(4 * sizeof(type)))) { \
        type at[4];                                             \
    } gk_run_##type
GK_RUN(float);
GK_RUN(int32_t);
GK_RUN(uint16_t);
GK_RUN(int8_t);
GK_RUN(uint8_t);

// Where a thread's k-th run starts in a tile of a product's operand, which has `size` rows or
// columns. Neighbouring threads read 32 bytes together, and write to different banks of shared
// memory.
typedef struct {
    int own, term;
} gk_cell;
GK_DEVICE void gk_find_cell(gk_cell *cell, int k, unsigned size, unsigned run, int is_along_terms) {
    const unsigned item = k * GK_THREADS + GK_THREAD, near = 8 / run;
    cell->own = is_along_terms ? item / near % size : item * run % size;
    cell->term = is_along_terms ? item / near / size * 8 + item % near * run : item * run / size;
}

// The hardware converts float16.
#if defined(__OPENCL_VERSION__)
GK_DEVICE float gk_widen(ushort bits) { return vload_half(0, (const half *)&bits); }
#elif defined(__CUDA_ARCH__)
GK_DEVICE float gk_widen(uint16_t bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}
#else
#define gk_widen gk_decode_float16
#endif

#endif
