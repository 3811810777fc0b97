// Cooperative groups: tiles narrower and wider than a warp, and the threads that take one branch together.
// suite: core

#ifdef __CUDACC__
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

extern "C" __global__ void thread_groups(const unsigned* in, unsigned* out, unsigned* total) {
  __shared__ cg::block_tile_memory<128> scratch;
  auto block = cg::this_thread_block(scratch);
  unsigned value = in[block.thread_rank()], *mine = out + 4 * block.thread_rank();

  auto eight = cg::tiled_partition<8>(block);
  mine[0] = cg::reduce(eight, value, cg::plus<unsigned>());
  mine[1] = cg::inclusive_scan(eight, value);
  if (eight.meta_group_rank() % 3 == 0) mine[2] = eight.ballot(value & 1);
  else mine[2] = eight.shfl(value, 3);
  mine[3] = cg::reduce(cg::tiled_partition<64>(block), value, cg::greater<unsigned>());

  if (value % 3 == 0) {
    auto together = cg::coalesced_threads();
    unsigned sum = cg::reduce(together, value, cg::plus<unsigned>());
    if (together.thread_rank() == 0) atomicAdd(total, sum);
  }
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 n = 128;
  auto in = c.integers<u32>(n, 0, 99999), out = c.blank<u32>(4 * n);
  Buffer<u32> total(1);
  c.launch(1, n, in, out, total);
  c.reference([&] {
    for (u32 i = 0; i < n; i++) {
      u32 sum = 0, prefix = 0, ballot = 0, first = i / 8 * 8, *mine = &out[4 * i];
      for (u32 k = first; k < first + 8; k++) {
        sum += in[k];
        prefix += k <= i ? in[k] : 0;
        ballot |= (in[k] & 1) << (k - first);
      }
      mine[0] = sum;
      mine[1] = prefix;
      mine[2] = i / 8 % 3 == 0 ? ballot : in[first + 3];
      mine[3] = *std::max_element(in.begin() + i / 64 * 64, in.begin() + i / 64 * 64 + 64);
      total[0] += in[i] % 3 == 0 ? in[i] : 0;
    }
  });
}

#endif
