// Sums that carry twice, and other 64-bit and 128-bit arithmetic, on a thread's own values and on uniform ones.
// suite: core

#ifndef __CUDACC__
#define __device__
#endif

using Wide = unsigned long long;
const unsigned RESULTS = 12;

__device__ inline void work(Wide a, Wide b, Wide c, Wide* out) {
  *out++ = a + b + c;
  *out++ = a - b - c;
  *out++ = b - a + 0x7fffffff;
  *out++ = c - (a << 5);
  *out++ = a + 0x80000000u;
  *out++ = (long long)a < (long long)b ? a : b;
  *out++ = a > c ? a : c;
  *out++ = (long long)a > -5 ? b : -7;
  *out++ = a & b ? a << c % 64 : (long long)b >> c % 64;
  *out++ = a << c % 64 | a >> -c % 64;
  unsigned __int128 product = (unsigned __int128)a * b + c - ((unsigned __int128)b << 64 | a);
  *out++ = product;
  *out++ = product >> 64;
}

#ifdef __CUDACC__

extern "C" __global__ void wide_integers(const Wide* in, Wide* own, Wide* uniform, Wide a, Wide b, Wide c) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  work(in[3 * i], in[3 * i + 1], in[3 * i + 2], own + RESULTS * i);
  if (threadIdx.x == 0) work(a * blockIdx.x, b ^ blockIdx.x, c + blockIdx.x, uniform + RESULTS * blockIdx.x);
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 blocks = 8, threads = 32 * blocks;
  auto in = c.random<Wide>(3 * threads), own = c.blank<Wide>(RESULTS * threads);
  auto uniform = c.blank<Wide>(RESULTS * blocks);
  const Wide edges[5] = {0, 1, 0xffffffff, 1ull << 63, ~0ull};
  for (u32 i = 0; i < 125; i++) in[3 * i] = edges[i % 5], in[3 * i + 1] = edges[i / 5 % 5], in[3 * i + 2] = edges[i / 25];
  const Wide x = c.bits(), y = c.bits(), z = c.bits();
  c.launch(blocks, 32, in, own, uniform, x, y, z);
  c.reference([&] {
    for (u32 i = 0; i < threads; i++) work(in[3 * i], in[3 * i + 1], in[3 * i + 2], &own[RESULTS * i]);
    for (u32 i = 0; i < blocks; i++) work(x * i, y ^ i, z + i, &uniform[RESULTS * i]);
  });
}

#endif
