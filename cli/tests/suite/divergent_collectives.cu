// Shuffles that meet from both sides of a branch, and votes and reductions by groups of lanes side by side.
// suite: core
// since: sm_70

#ifdef __CUDACC__

extern "C" __global__ void divergent_collectives(const unsigned* in, unsigned* out) {
  unsigned i = threadIdx.x, value = in[i], *mine = out + 6 * i;

  if (value & 1) {
    mine[0] = __shfl_xor_sync(~0u, value * 3, 1);
  } else {
    mine[1] = value;
    mine[0] = __shfl_xor_sync(~0u, value + 7, 2) * 5;
  }

  unsigned group = __match_any_sync(~0u, value % 3);
  mine[1] = __ballot_sync(group, value & 4);
  mine[2] = __all_sync(group, value % 16 != 0) + 2 * __any_sync(group, value % 16 == 1);
  int same;
  mine[3] = __match_all_sync(group, value % 3 == 0 ? value : 0, &same);
#if __CUDA_ARCH__ >= 800
  mine[4] = __reduce_add_sync(group, value);
#else
  unsigned sum = 0;
  for (unsigned rest = group; rest; rest &= rest - 1) sum += __shfl_sync(group, value, __ffs(rest) - 1);
  mine[4] = sum;
#endif

  __shared__ unsigned mail[96];
  if (value & 2) {
    mail[i] = value + 1;
    __syncwarp();
    mine[5] = mail[i ^ 5];
  } else {
    mail[i] = value * value;
    __syncwarp();
    mine[5] = ~mail[i ^ 9];
  }
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 n = 96;
  auto in = c.integers<u32>(n, 0, 999), out = c.blank<u32>(6 * n);
  c.launch(1, n, in, out);
  c.reference([&] {
    auto offered = [&](u32 i) { return in[i] & 1 ? in[i] * 3 : in[i] + 7; };
    auto mail = [&](u32 i) { return in[i] & 2 ? in[i] + 1 : in[i] * in[i]; };
    for (u32 i = 0; i < n; i++) {
      u32 group = 0, ballot = 0, sum = 0, *mine = &out[6 * i];
      bool all = true, any = false, same = true;
      for (u32 lane = 0; lane < 32; lane++) {
        u32 other = in[i / 32 * 32 + lane];
        if (other % 3 != in[i] % 3) continue;
        group |= 1u << lane;
        ballot |= (other >> 2 & 1) << lane;
        sum += other;
        all &= other % 16 != 0;
        any |= other % 16 == 1;
        same &= other % 3 != 0 || other == in[i];
      }
      mine[0] = in[i] & 1 ? offered(i ^ 1) : offered(i ^ 2) * 5;
      mine[1] = ballot;
      mine[2] = all + 2 * any;
      mine[3] = same ? group : 0;
      mine[4] = sum;
      mine[5] = in[i] & 2 ? mail(i ^ 5) : ~mail(i ^ 9);
    }
  });
}

#endif
