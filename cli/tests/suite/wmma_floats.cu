// wmma on bfloats, TF32 and doubles.
// suite: core
// since: sm_80

#include "tiles.h"

#ifdef __CUDACC__

// Each buffer of factors holds A, and then B.
extern "C" __global__ void wmma_floats(const __nv_bfloat16* bfloats, const float* singles, const double* doubles,
                                       float* sums, double* wide_sums) {
  multiply<16, 16, 16, __nv_bfloat16, row_major, row_major>(bfloats, bfloats + AREA, sums, mem_row_major);
  multiply<32, 8, 16, __nv_bfloat16, col_major, col_major>(bfloats, bfloats + AREA, sums, mem_col_major);
  multiply<8, 32, 16, __nv_bfloat16, row_major, col_major>(bfloats, bfloats + AREA, sums, mem_row_major);
  multiply<16, 16, 8, precision::tf32, row_major, col_major>(singles, singles + AREA, sums, mem_row_major);
  multiply<16, 16, 8, precision::tf32, col_major, row_major>(singles, singles + AREA, sums, mem_col_major);
  multiply<8, 8, 4, double, row_major, col_major>(doubles, doubles + AREA, wide_sums, mem_row_major);
  multiply<8, 8, 4, double, col_major, row_major>(doubles, doubles + AREA, wide_sums, mem_col_major);
}

#else

void describe(Case& c) {
  auto singles = c.integers<float>(2 * AREA, -99, 99), sums = c.integers<float>(5 * AREA, -5000, 5000);
  auto doubles = c.integers<double>(2 * AREA, -999999, 999999), wide_sums = c.integers<double>(2 * AREA, -5000, 5000);
  Buffer<uint16_t> bfloats(2 * AREA);
  for (int i = 0; i < 2 * AREA; i++) std::memcpy(&bfloats[i], (char*)&singles[i] + 2, 2);
  c.launch(1, 32, bfloats, singles, doubles, sums, wide_sums);
  c.reference([&] {
    float *a = singles.data(), *b = a + AREA, *sum = sums.data();
    double *wide_a = doubles.data(), *wide_b = wide_a + AREA, *wide_sum = wide_sums.data();
    multiply(16, 16, 16, "rrr", a, b, sum);
    multiply(32, 8, 16, "ccc", a, b, sum);
    multiply(8, 32, 16, "rcr", a, b, sum);
    multiply(16, 16, 8, "rcr", a, b, sum);
    multiply(16, 16, 8, "crc", a, b, sum);
    multiply(8, 8, 4, "rcr", wide_a, wide_b, wide_sum);
    multiply(8, 8, 4, "crc", wide_a, wide_b, wide_sum);
  });
}

#endif
