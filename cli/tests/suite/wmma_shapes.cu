// wmma on halves, in each shape and layout, with sums in singles and in halves.
// suite: core
// since: sm_70

#include "tiles.h"

#ifdef __CUDACC__

extern "C" __global__ void wmma_shapes(const __half* a, const __half* b, float* singles, __half* halves) {
  multiply<16, 16, 16, __half, col_major, col_major>(a, b, singles, mem_col_major);
  multiply<32, 8, 16, __half, row_major, col_major>(a, b, singles, mem_row_major);
  multiply<8, 32, 16, __half, col_major, row_major>(a, b, singles, mem_col_major);
  multiply<16, 16, 16, __half, row_major, col_major>(a, b, halves, mem_row_major);
  multiply<32, 8, 16, __half, col_major, row_major>(a, b, halves, mem_col_major);
  multiply<8, 32, 16, __half, row_major, col_major>(a, b, halves, mem_row_major);
}

#else

void describe(Case& c) {
  auto a = c.integers<f16>(AREA, -9, 9), b = c.integers<f16>(AREA, -9, 9), halves = c.integers<f16>(3 * AREA, -99, 99);
  auto singles = c.integers<float>(3 * AREA, -5000, 5000);
  c.launch(1, 32, a, b, singles, halves);
  c.reference([&] {
    float* single = singles.data();
    f16* half = halves.data();
    multiply(16, 16, 16, "ccc", a, b, single);
    multiply(32, 8, 16, "rcr", a, b, single);
    multiply(8, 32, 16, "crc", a, b, single);
    multiply(16, 16, 16, "rcr", a, b, half);
    multiply(32, 8, 16, "crc", a, b, half);
    multiply(8, 32, 16, "rcr", a, b, half);
  });
}

#endif
