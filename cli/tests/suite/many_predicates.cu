// More live conditions than there are predicates, which the compiler moves to and from the bytes of registers.
// suite: core

#ifndef __CUDACC__
#define __device__
#endif

const unsigned SLOTS = 24;

__device__ inline void work(volatile unsigned* slots, unsigned mask, unsigned rounds) {
  bool above[SLOTS];
#pragma unroll
  for (unsigned k = 0; k < SLOTS; k++) above[k] = slots[k] > mask;
#pragma unroll 1
  for (unsigned round = 0; round < rounds; round++) {
#pragma unroll
    for (unsigned k = 0; k < SLOTS; k++)
      if (above[k]) slots[k] = mask;
    mask = mask * 5 + slots[round];
#pragma unroll
    for (unsigned k = 0; k < SLOTS; k++)
      if (mask & 1 << k) slots[(k + 1) % SLOTS] = round;
  }
}

#ifdef __CUDACC__

extern "C" __global__ void many_predicates(unsigned* values, const unsigned* masks, unsigned rounds) {
  work(values + SLOTS * threadIdx.x, masks[threadIdx.x], rounds);
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 threads = 64, rounds = 2;
  auto values = c.random<u32>(SLOTS * threads), masks = c.random<u32>(threads);
  c.launch(1, threads, values, masks, rounds);
  c.reference([&] {
    for (u32 i = 0; i < threads; i++) work(&values[SLOTS * i], masks[i], rounds);
  });
}

#endif
