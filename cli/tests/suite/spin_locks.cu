// Lanes of one warp contend for locks, and wait for each other in an order that is against the lanes'.
// suite: core
// since: sm_70

#ifdef __CUDACC__

extern "C" __global__ void spin_locks(int* lock, volatile unsigned* sums, unsigned* chain) {
  __shared__ int shared_lock;
  __shared__ volatile unsigned shared_sum, turn, hash;
  unsigned i = threadIdx.x;
  if (i == 0) shared_lock = 0, shared_sum = 0, hash = 0, turn = blockDim.x - 1;
  __syncthreads();

  while (atomicCAS(lock, 0, 1) != 0) __nanosleep(20);
  __threadfence();
  sums[0] += i;
  __threadfence();
  atomicExch(lock, 0);

  while (atomicExch(&shared_lock, 1) != 0) {}
  __threadfence_block();
  shared_sum += i * i;
  __threadfence_block();
  atomicExch(&shared_lock, 0);

  while (turn != i) {}
  chain[i] = hash = hash * 31 + i;
  __threadfence_block();
  turn = i - 1;

  __syncthreads();
  if (i == 0) sums[1] = shared_sum;
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 n = 40;
  Buffer<u32> lock(1), sums(2), chain(n);
  c.launch(1, n, lock, sums, chain);
  c.reference([&] {
    u32 hash = 0;
    for (u32 i = n; i-- > 0;) {
      sums[0] += i;
      sums[1] += i * i;
      chain[i] = hash = hash * 31 + i;
    }
  });
}

#endif
