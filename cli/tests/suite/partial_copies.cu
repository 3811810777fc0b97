// Asynchronous copies that read only some of their bytes, up to the very end of a buffer, and fill the rest with zeros.
// suite: core
// since: sm_80

#ifdef __CUDACC__

extern "C" __global__ void partial_copies(const char* in, uint4* out) {
  __shared__ uint4 staged[17][2];
  unsigned i = threadIdx.x, to = __cvta_generic_to_shared(staged[i]);
  const char* from = in + 16 * (16 - i);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(in + 16 * (i * 7 % 16)), "r"(i));
  asm volatile("cp.async.ca.shared.global [%0 + 16], [%1], 8, 3;" ::"r"(to), "l"(from));
  asm volatile("cp.async.ca.shared.global [%0 + 24], [%1], 4, %2;" ::"r"(to), "l"(from), "r"(i % 5));
  asm volatile("cp.async.ca.shared.global [%0 + 28], [%1], 4;" ::"r"(to), "l"(in));
  asm volatile("cp.async.wait_all;" ::: "memory");
  out[2 * i] = staged[i][0];
  out[2 * i + 1] = staged[i][1];
}

#else
#include "case.h"

void describe(Case& c) {
  auto in = c.random<u8>(16 * 16 + 3), out = c.blank<u8>(17 * 32);
  c.launch(1, 17, in, out);
  c.reference([&] {
    std::fill(out.begin(), out.end(), 0);
    for (u32 i = 0; i < 17; i++) {
      std::copy_n(&in[16 * (i * 7 % 16)], i, &out[32 * i]);
      std::copy_n(&in[16 * (16 - i)], 3, &out[32 * i + 16]);
      std::copy_n(&in[16 * (16 - i)], i % 5, &out[32 * i + 24]);
      std::copy_n(&in[0], 4, &out[32 * i + 28]);
    }
  });
}

#endif
