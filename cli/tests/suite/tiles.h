// For kernels that multiply corners of 32 x 32 matrices of small whole numbers through the `wmma` interface.
#pragma once

const int SIDE = 32, AREA = SIDE * SIDE;

#ifdef __CUDACC__
#include <mma.h>
using namespace nvcuda::wmma;

// Adds the product of the corners of `a` and `b` to that of `sums`, and moves on to the next matrix of sums.
template <int M, int N, int K, class Element, class OrderA, class OrderB, class Factor, class Sum>
__device__ void multiply(const Factor* a, const Factor* b, Sum*& sums, layout_t order) {
  fragment<matrix_a, M, N, K, Element, OrderA> left;
  fragment<matrix_b, M, N, K, Element, OrderB> right;
  fragment<accumulator, M, N, K, Sum> sum;
  load_matrix_sync(left, a, SIDE);
  load_matrix_sync(right, b, SIDE);
  load_matrix_sync(sum, sums, SIDE, order);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(sums, sum, SIDE, order);
  sums += AREA;
}

#else
#include "case.h"

// As the kernel's `multiply`. `orders` has an `r` for rows or a `c` for columns, for A, B and the sums.
template <class Factors, class Sum>
void multiply(int m, int n, int k, const char* orders, const Factors& a, const Factors& b, Sum*& sums) {
  auto at = [&](int which, int row, int column) { return orders[which] == 'r' ? SIDE * row + column : SIDE * column + row; };
  for (int row = 0; row < m; row++)
    for (int column = 0; column < n; column++)
      for (int i = 0; i < k; i++) sums[at(2, row, column)] += Sum(a[at(0, row, i)]) * Sum(b[at(1, i, column)]);
  sums += AREA;
}

#endif
