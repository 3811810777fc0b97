// What plain CUDA kernels need, so that clang compiles them to PTX with nothing of NVIDIA's:
//
//   clang -x cuda -S -O2 --cuda-device-only --cuda-gpu-arch=sm_70 -nocudainc -nocudalib -include clang_cuda.h kernel.cu -o kernel.ptx
#pragma once

#define __CUDACC__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __host__ __attribute__((host))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))
#define __noinline__ __attribute__((noinline))
#define __forceinline__ inline __attribute__((always_inline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

#include <__clang_cuda_builtin_vars.h>

typedef __SIZE_TYPE__ size_t;

#define VECTORS(name, T)                                                               \
  struct __align__(2 * sizeof(T)) name##2 { T x, y; };                                 \
  struct __align__(4 * sizeof(T) < 16 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  __device__ inline name##2 make_##name##2(T x, T y) { return {x, y}; }                \
  __device__ inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
VECTORS(uchar, unsigned char)
VECTORS(ushort, unsigned short)
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(float, float)
VECTORS(double, double)
#undef VECTORS

template <class T> __device__ T min(T a, T b) { return b < a ? b : a; }
template <class T> __device__ T max(T a, T b) { return a < b ? b : a; }
template <class T> __device__ T __ldg(const T* address) { return *address; }

__device__ inline int abs(int x) { return x < 0 ? -x : x; }
__device__ inline int __popc(unsigned x) { return __builtin_popcount(x); }
__device__ inline int __clz(unsigned x) { return x ? __builtin_clz(x) : 32; }
__device__ inline unsigned __brev(unsigned x) { return __builtin_bitreverse32(x); }
__device__ inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
__device__ inline unsigned __byte_perm(unsigned a, unsigned b, unsigned choice) { return __nvvm_prmt(a, b, choice & 0x7777); }
__device__ inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned count) {
  return ((unsigned long long)high << 32 | low) >> count % 32;
}

__device__ inline float fabsf(float x) { return __builtin_fabsf(x); }
__device__ inline float fminf(float a, float b) { return __builtin_fminf(a, b); }
__device__ inline float fmaxf(float a, float b) { return __builtin_fmaxf(a, b); }
__device__ inline float floorf(float x) { return __builtin_floorf(x); }
__device__ inline float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
__device__ inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
__device__ inline float sqrtf(float x) { return __nvvm_sqrt_rn_f(x); }
__device__ inline double sqrt(double x) { return __nvvm_sqrt_rn_d(x); }
__device__ inline float rsqrtf(float x) { return __nvvm_rsqrt_approx_f(x); }
__device__ inline float __fadd_rn(float a, float b) { return __nvvm_add_rn_f(a, b); }
__device__ inline float __fmul_rn(float a, float b) { return __nvvm_mul_rn_f(a, b); }
__device__ inline float __expf(float x) { return __nvvm_ex2_approx_f(x * 1.442695041f); }
__device__ inline float __logf(float x) { return __nvvm_lg2_approx_f(x) * 0.6931471806f; }
__device__ inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
__device__ inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }

__device__ inline int atomicAdd(int* address, int x) { return __nvvm_atom_add_gen_i(address, x); }
__device__ inline unsigned atomicAdd(unsigned* address, unsigned x) { return __nvvm_atom_add_gen_i((int*)address, x); }
__device__ inline float atomicAdd(float* address, float x) { return __nvvm_atom_add_gen_f(address, x); }
__device__ inline int __syncthreads_count(int vote) { return __nvvm_bar0_popc(vote); }
__device__ inline int __syncthreads_and(int vote) { return __nvvm_bar0_and(vote); }
__device__ inline int __syncthreads_or(int vote) { return __nvvm_bar0_or(vote); }
