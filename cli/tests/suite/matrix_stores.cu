// stmatrix to rows in a shuffled order, plain and transposed.
// suite: core
// since: sm_90

#ifdef __CUDACC__

extern "C" __global__ void matrix_stores(const unsigned (*in)[32], uint4* rows) {
  __shared__ uint4 tile[56];
  unsigned lane = threadIdx.x, x[7];
  for (int i = 0; i < 7; i++) x[i] = in[i][lane];
  auto address = [&](int first, int count) { return unsigned(__cvta_generic_to_shared(&tile[first + lane * 5 % count])); };
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
               : : "r"(address(0, 32)), "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]) : "memory");
  asm volatile("stmatrix.sync.aligned.m8n8.x2.trans.shared.b16 [%0], {%1, %2};"
               : : "r"(address(32, 16)), "r"(x[4]), "r"(x[5]) : "memory");
  asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" : : "r"(address(48, 8)), "r"(x[6]) : "memory");
  __syncthreads();
  for (int i = lane; i < 56; i += 32) rows[i] = tile[i];
}

#else
#include "case.h"

void describe(Case& c) {
  auto in = c.random<uint16_t>(7 * 64), rows = c.blank<uint16_t>(56 * 8);
  c.launch(1, 32, in, rows);
  c.reference([&] {
    for (int row = 0; row < 56; row++) {
      int first = row < 32 ? 0 : row < 48 ? 32 : 48, count = row < 32 ? 32 : row < 48 ? 16 : 8;
      for (int column = 0; column < 8; column++) {
        int source = count == 16 ? row / 8 * 64 + 8 * column + row % 8 : 8 * row + column;
        rows[8 * (first + (row - first) * 5 % count) + column] = in[source];
      }
    }
  });
}

#endif
