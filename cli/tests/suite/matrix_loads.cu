// ldmatrix from rows in a shuffled order, plain and transposed, and movmatrix.
// suite: core
// since: sm_75

#ifdef __CUDACC__

extern "C" __global__ void matrix_loads(const uint4* rows, unsigned (*out)[32]) {
  __shared__ uint4 tile[32];
  unsigned lane = threadIdx.x, x[8];
  tile[lane] = rows[lane];
  __syncthreads();
  const uint4* row = &tile[lane * 5 % 32];
  unsigned address = __cvta_generic_to_shared(row);
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3]) : "r"(address) : "memory");
  asm volatile("ldmatrix.sync.aligned.m8n8.x2.b16 {%0, %1}, [%2];" : "=r"(x[4]), "=r"(x[5]) : "l"(row) : "memory");
  // Only the first eight lanes need give an address.
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(x[6]) : "r"(lane < 8 ? address : 0) : "memory");
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(x[7]) : "r"(x[5]));
  for (int i = 0; i < 8; i++) out[i][lane] = x[i];
}

#else
#include "case.h"

void describe(Case& c) {
  auto rows = c.random<uint16_t>(32 * 8), out = c.blank<uint16_t>(8 * 64);
  c.launch(1, 32, rows, out);
  c.reference([&] {
    const int matrix[] = {0, 1, 2, 3, 0, 1, 0, 1}, transposed[] = {1, 1, 1, 1, 0, 0, 0, 1};
    for (int i = 0; i < 8; i++)
      for (int n = 0; n < 64; n++) {
        int row = transposed[i] ? n % 8 : n / 8, column = transposed[i] ? n / 8 : n % 8;
        out[64 * i + n] = rows[(8 * matrix[i] + row) * 5 % 32 * 8 + column];
      }
  });
}

#endif
