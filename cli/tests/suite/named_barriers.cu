// Two producers each feed a consumer through barriers of their own, and then the block votes at barriers.
// suite: core

#ifdef __CUDACC__

__device__ void wait(unsigned barrier, unsigned threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(barrier), "r"(threads) : "memory");
}

__device__ void arrive(unsigned barrier) { asm volatile("bar.arrive %0, 64;" ::"r"(barrier) : "memory"); }

extern "C" __global__ void named_barriers(const unsigned* in, unsigned* out, unsigned pair_size) {
  __shared__ unsigned slots[2][32];
  unsigned i = threadIdx.x, lane = i % 32, pair = i / 64, full = 1 + pair, empty = 3 + pair, sum = 0;
  for (unsigned round = 0; round < 4; round++) {
    if (i / 32 % 2 == 1) {
      wait(empty, pair_size);
      slots[pair][lane] = in[i] + round;
      arrive(full);
    } else {
      arrive(empty);
      wait(full, pair_size);
      sum = sum * 3 + slots[pair][31 - lane];
    }
  }
  wait(5, 2 * pair_size);
  out[3 * i] = sum;
  out[3 * i + 1] = __syncthreads_count(in[i] & 1);
  out[3 * i + 2] = !!__syncthreads_and(i != 77) + 2 * !!__syncthreads_and(in[i] < 1000) +
                   4 * !!__syncthreads_or(i == 99) + 8 * !!__syncthreads_or(in[i] >= 1000);
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 n = 128;
  auto in = c.integers<u32>(n, 0, 999), out = c.blank<u32>(3 * n);
  c.launch(1, n, in, out, 64u);
  c.reference([&] {
    for (u32 i = 0; i < n; i++) {
      u32 sum = 0;
      for (u32 round = 0; round < 4 && i / 32 % 2 == 0; round++) sum = sum * 3 + in[i ^ 63] + round;
      out[3 * i] = sum;
      out[3 * i + 1] = std::count_if(in.begin(), in.end(), [](u32 x) { return x & 1; });
      out[3 * i + 2] = 2 + 4;
    }
  });
}

#endif
