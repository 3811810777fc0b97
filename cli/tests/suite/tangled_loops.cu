// Loops that lanes leave by `break`, `continue`, `goto` and `return`, with a shuffle wherever they must have met again.
// suite: core

#ifdef __CUDACC__
#define EITHER_SIDE __device__
#else
#define EITHER_SIDE
#endif

EITHER_SIDE inline unsigned wander(unsigned x, const unsigned* table) {
  for (unsigned i = 0; i < 6; i++) {
    if (table[x % 64] % 7 == 0) continue;
    for (unsigned k = 0; k < x % 5; k++) {
      x = x * 5 + table[(x + k) % 64];
      if (x % 11 == 0) break;
      if (x % 23 == 0) goto out;
      if (x % 37 == 0) return x / 3;
      switch (x % 9) {
        case 0: x ^= table[i]; continue;
        case 1: x += 77; break;
        case 2: x *= 3;
        case 3: x -= table[k]; break;
        case 4: x >>= 1; break;
        case 5: goto next;
        case 6: x = ~x; break;
      }
      x += i;
    }
    x ^= 0x55;
  next:;
  }
  x += 1000;
out:
  return x;
}

#ifdef __CUDACC__

extern "C" __global__ void tangled_loops(const unsigned* table, unsigned* out) {
  unsigned x = table[threadIdx.x];
  for (unsigned round = 0; round < table[0] % 2 + 3; round++) {
    x = wander(x, table);
    x += __shfl_xor_sync(~0u, x, round + 1);
  }
  out[threadIdx.x] = x;
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 n = 64;
  auto table = c.random<u32>(n), out = c.blank<u32>(n);
  c.launch(1, n, table, out);
  c.reference([&] {
    Buffer<u32> x = table, wandered(n);
    for (u32 round = 0; round < table[0] % 2 + 3; round++) {
      for (u32 i = 0; i < n; i++) wandered[i] = wander(x[i], table.data());
      for (u32 i = 0; i < n; i++) x[i] = wandered[i] + wandered[i ^ (round + 1)];
    }
    std::copy(x.begin(), x.end(), out.begin());
  });
}

#endif
