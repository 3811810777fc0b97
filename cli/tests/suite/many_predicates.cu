// More live conditions than there are predicates, which the compiler moves to and from the bytes of registers.
// suite: core

#ifndef __CUDACC__
#define __device__
#endif

__device__ inline unsigned work(unsigned x, unsigned mask, unsigned rounds) {
  bool above[20];
#pragma unroll
  for (int k = 0; k < 20; k++) above[k] = x * (2 * k + 1) > mask;
  for (unsigned round = 0; round < rounds; round++) {
#pragma unroll
    for (int k = 0; k < 20; k++)
      if (above[k]) x = x * 5 + k;
#pragma unroll
    for (int k = 0; k < 32; k++)
      if (mask >> k & 1) x ^= x >> (k % 7 + 1);
    mask += x;
  }
  return x;
}

#ifdef __CUDACC__

extern "C" __global__ void many_predicates(unsigned* values, const unsigned* masks, unsigned rounds) {
  values[threadIdx.x] = work(values[threadIdx.x], masks[threadIdx.x], rounds);
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 threads = 64, rounds = 3;
  auto values = c.random<u32>(threads), masks = c.random<u32>(threads);
  c.launch(1, threads, values, masks, rounds);
  c.reference([&] {
    for (u32 i = 0; i < threads; i++) values[i] = work(values[i], masks[i], rounds);
  });
}

#endif
