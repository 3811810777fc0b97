// Atomics on 128 bits and on vectors, the election of a leader, and 32-byte loads and stores.
// suite: core
// since: sm_90

#ifdef __CUDACC__

struct alignas(16) Pair {
  unsigned long long low, high;
};

extern "C" __global__ void wide_accesses(Pair* pairs, float4* sums, unsigned* leaders, unsigned long long* rows) {
  unsigned i = threadIdx.x;
  Pair seen = {0, 0}, expected;
  do {
    expected = seen;
    seen = atomicCAS(pairs, expected, Pair{expected.low + i, expected.high + 1});
  } while (seen.low != expected.low || seen.high != expected.high);
  atomicExch(pairs + 1 + i, Pair{i, ~i});
  atomicAdd(sums, make_float4(1, i, -2, 0.5f));

  unsigned is_leader, leader;
  asm volatile("{ .reg .pred p; elect.sync %1|p, -1; selp.u32 %0, 1, 0, p; }" : "=r"(is_leader), "=r"(leader));
  if (is_leader) atomicAdd(leaders, 1 + (leader == i % 32));

  unsigned long long a, b, c, d, *row = rows + 4 * i;
#if __CUDA_ARCH__ >= 1000
  asm volatile("ld.global.v4.u64 {%0, %1, %2, %3}, [%4];" : "=l"(a), "=l"(b), "=l"(c), "=l"(d) : "l"(row));
  asm volatile("st.global.v4.u64 [%4], {%0, %1, %2, %3};" ::"l"(b), "l"(c), "l"(d), "l"(a + 1), "l"(row));
#else
  a = row[0], b = row[1], c = row[2], d = row[3];
  row[0] = b, row[1] = c, row[2] = d, row[3] = a + 1;
#endif
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 n = 64;
  Buffer<u64> pairs(2 + 2 * n), rows = c.random<u64>(4 * n);
  Buffer<float> sums(4);
  Buffer<u32> leaders(1);
  c.launch(1, n, pairs, sums, leaders, rows);
  c.reference([&] {
    for (u32 i = 0; i < n; i++) {
      pairs[0] += i, pairs[1] += 1;
      pairs[2 + 2 * i] = i, pairs[3 + 2 * i] = ~i;
      sums[0] += 1, sums[1] += i, sums[2] -= 2, sums[3] += 0.5f;
      rows[4 * i] += 1;
      std::rotate(rows.begin() + 4 * i, rows.begin() + 4 * i + 1, rows.begin() + 4 * i + 4);
    }
    leaders[0] = 2 * n / 32;
  });
}

#endif
