// wmma on bytes in each shape, and on nibbles and bits.
// suite: core
// since: sm_75

#include "tiles.h"

#ifdef __CUDACC__

extern "C" __global__ void wmma_integers(const signed char* a, const signed char* b, int* sums) {
  multiply<16, 16, 16, signed char, col_major, row_major>(a, b, sums, mem_col_major);
  multiply<32, 8, 16, signed char, row_major, col_major>(a, b, sums, mem_row_major);
  multiply<8, 32, 16, unsigned char, col_major, row_major>((const unsigned char*)a, (const unsigned char*)b, sums, mem_row_major);
  multiply<8, 8, 32, experimental::precision::s4, row_major, col_major>(a, b, sums, mem_col_major);

  fragment<matrix_a, 8, 8, 128, experimental::precision::b1, row_major> left;
  fragment<matrix_b, 8, 8, 128, experimental::precision::b1, col_major> right;
  fragment<accumulator, 8, 8, 128, int> sum;
  load_matrix_sync(left, a, 8 * SIDE);
  load_matrix_sync(right, b, 8 * SIDE);
  fill_fragment(sum, 7);
  bmma_sync(sum, left, right, sum);
  store_matrix_sync(sums, sum, SIDE, mem_row_major);
}

#else

Buffer<int> nibbles(const Buffer<int8_t>& bytes) {
  Buffer<int> result;
  for (int8_t byte : bytes) result.insert(result.end(), {int8_t(byte * 16) >> 4, byte >> 4});
  return result;
}

void describe(Case& c) {
  auto a = c.random<int8_t>(AREA), b = c.random<int8_t>(AREA);
  auto sums = c.integers<int>(5 * AREA, -5000, 5000);
  c.launch(1, 32, a, b, sums);
  c.reference([&] {
    int* sum = sums.data();
    multiply(16, 16, 16, "crc", a, b, sum);
    multiply(32, 8, 16, "rcr", a, b, sum);
    multiply(8, 32, 16, "crr", Buffer<u8>(a.begin(), a.end()), Buffer<u8>(b.begin(), b.end()), sum);
    multiply(8, 8, 32, "rcc", nibbles(a), nibbles(b), sum);
    for (int row = 0; row < 8; row++)
      for (int column = 0; column < 8; column++) {
        int count = 7;
        for (int i = 0; i < 16; i++) count += __builtin_popcount(u8(a[SIDE * row + i] ^ b[SIDE * column + i]));
        sum[SIDE * row + column] = count;
      }
  });
}

#endif
