// Generic pointers into every space, atomics through them, and what the driver tells a kernel about its launch.
// suite: core

struct Row {
  unsigned values[8];
};

#ifdef __CUDACC__

#if __CUDA_ARCH__ >= 700
#define IN_PLACE __grid_constant__
#else
#define IN_PLACE
#endif

#define SPECIAL(name) [] { unsigned x; asm volatile("mov.u32 %0, %%" name ";" : "=r"(x)); return x; }()

__constant__ unsigned primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};

extern "C" __global__ void address_spaces(unsigned* out, float* sums, long long* maxima, const IN_PLACE Row row) {
  __shared__ unsigned squares[8];
  __shared__ float sum;
  __shared__ long long maximum;
  unsigned i = threadIdx.y * blockDim.x + threadIdx.x, block = blockIdx.y, own[8];
  unsigned* mine = out + 8 + 4 * (64 * block + i);
  for (unsigned k = 0; k < 8; k++) own[k] = i + k;
  if (i < 8) squares[i] = i * i;
  if (i == 0) sum = 0, maximum = -1;
  __syncthreads();

  const unsigned* volatile tables[5] = {out, squares, own, primes, row.values};
  const unsigned* table = tables[i % 5];
  mine[0] = table[i % 8];
  mine[1] = i % 5 < 3 ? __isGlobal(table) + 2 * __isShared(table) + 4 * __isLocal(table) : 0;
  mine[2] = SPECIAL("dynamic_smem_size") + (SPECIAL("smid") < SPECIAL("nsmid")) + (SPECIAL("warpid") < SPECIAL("nwarpid"));
#if __CUDA_ARCH__ >= 900
  mine[3] = SPECIAL("clusterid.y") + 10 * SPECIAL("nclusterid.y") + 100 * SPECIAL("cluster_nctaid.y") +
            1000 * SPECIAL("cluster_nctarank") + SPECIAL("cluster_ctaid.y") + SPECIAL("cluster_ctarank");
#else
  mine[3] = block + 10 * gridDim.y + 1100;
#endif

  float* volatile sum_at = i % 3 ? &sum : sums + 2 * block;
  long long* volatile maximum_at = i % 3 ? &maximum : maxima + 2 * block;
  atomicAdd(sum_at, float(i));
  atomicMax(maximum_at, (long long)i << 33);
  __syncthreads();
  if (i == 0) sums[2 * block + 1] = sum, maxima[2 * block + 1] = maximum;
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 blocks = 3, primes[8] = {2, 3, 5, 7, 11, 13, 17, 19};
  auto out = c.random<u32>(8 + 4 * 64 * blocks);
  Buffer<float> sums(2 * blocks);
  Buffer<i64> maxima(2 * blocks);
  Row row = {{80, 70, 60, 50, 40, 30, 20, 10}};
  c.dynamic_shared(96);
  c.launch({1, blocks}, {16, 4}, out, sums, maxima, row);
  c.reference([&] {
    for (u32 block = 0; block < blocks; block++)
      for (u32 i = 0; i < 64; i++) {
        u32 k = i % 8, read[5] = {out[k], k * k, i + k, primes[k], row.values[k]};
        u32* mine = &out[8 + 4 * (64 * block + i)];
        mine[0] = read[i % 5];
        mine[1] = i % 5 < 3 ? 1 << i % 5 : 0;
        mine[2] = 96 + 2;
        mine[3] = block + 10 * blocks + 1100;
        sums[2 * block + (i % 3 != 0)] += i;
        maxima[2 * block + (i % 3 != 0)] = i64(i) << 33;
      }
  });
}

#endif
