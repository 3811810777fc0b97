// Kernels that need linking, and what the driver supplies.
#include <assert.h>
#include <stdio.h>

__device__ unsigned primes[4] = {2, 3, 5, 7};
__device__ unsigned *third = &primes[2];
__managed__ unsigned counter;
__constant__ unsigned steps[4] = {10, 20, 30, 40};
namespace tuning {
__device__ unsigned bias[2];
}
__shared__ unsigned common[32];
extern __shared__ __align__(128) unsigned dynamic[];

__device__ __noinline__ unsigned pick(const unsigned *from, unsigned i) { return from[i]; }
__device__ __noinline__ unsigned twice(unsigned x) { return 2 * x; }
__device__ __noinline__ unsigned square(unsigned x) { return x * x; }
__device__ unsigned (*table[2])(unsigned) = {twice, square};
__device__ __noinline__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ unsigned neighbour(unsigned i) { return common[i ^ 1] + dynamic[i ^ 2]; }

extern "C" __global__ void variables(unsigned *out) {
  unsigned i = threadIdx.x;
  out[i] = primes[i] + *third + steps[i] + tuning::bias[i & 1] + pick(i & 1 ? steps : primes, i);
  atomicAdd(&counter, 1);
}

extern "C" __global__ void pointers(unsigned *out) {
  unsigned i = threadIdx.x;
  out[i] = table[i & 1](i) + (i & 2 ? twice : fibonacci)(i);
}

extern "C" __global__ void sharing(unsigned *out) {
  __shared__ unsigned own[33];
  unsigned i = threadIdx.x;
  own[i] = i, common[i] = 100 * i, dynamic[i] = 10000 * i;
  __syncthreads();
  out[i] = own[31 - i] + neighbour(i);
}

extern "C" __global__ void only_dynamic(unsigned *out) {
  unsigned i = threadIdx.x;
  dynamic[i] = i;
  __syncthreads();
  out[i] = dynamic[31 - i];
}

__global__ void greet(int n, float x) {
  printf("thread %d: %5.2f %s\n", threadIdx.x, x, "done");
  assert(n > 0);
}

extern "C" __global__ void heap(unsigned *out) {
  unsigned *own = (unsigned *)malloc(out[0]);
  own[out[1]] = 1;
  out[2] = own[out[3]];
  free(own);
}

__device__ __forceinline__ void put(unsigned *to, unsigned value) {
  *to = value;  // The store of `inlined`.
}

template <int N> __global__ void inlined(unsigned *first, unsigned *second) {
  put(first + threadIdx.x, N);     // The call of `put`.
  atomicAdd(second + N, *first);   // The call of `atomicAdd`.
}
template __global__ void inlined<1>(unsigned *, unsigned *);
template __global__ void inlined<2>(unsigned *, unsigned *);
