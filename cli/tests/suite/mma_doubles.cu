// Hopper's products of doubles with 16 rows, each over its own part of K.
// suite: core
// since: sm_90

#ifdef __CUDACC__

extern "C" __global__ void mma_doubles(const double (*a)[28], const double (*b)[8], double (*d)[8]) {
  int g = threadIdx.x / 4, t = threadIdx.x % 4;
  double x[14], y[7];
  for (int i = 0; i < 14; i++) x[i] = a[g + i % 2 * 8][t + i / 2 * 4];
  for (int i = 0; i < 7; i++) y[i] = b[t + 4 * i][g];
  asm volatile(
      "mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%18}, {%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%6, %7, %8, %9}, {%19, %20}, {%0, %1, %2, %3};"
      "mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%10, %11, %12, %13, %14, %15, %16, %17},"
      " {%21, %22, %23, %24}, {%0, %1, %2, %3};"
      : "+d"(d[g][2 * t]), "+d"(d[g][2 * t + 1]), "+d"(d[g + 8][2 * t]), "+d"(d[g + 8][2 * t + 1])
      : "d"(x[0]), "d"(x[1]), "d"(x[2]), "d"(x[3]), "d"(x[4]), "d"(x[5]), "d"(x[6]), "d"(x[7]), "d"(x[8]), "d"(x[9]),
        "d"(x[10]), "d"(x[11]), "d"(x[12]), "d"(x[13]), "d"(y[0]), "d"(y[1]), "d"(y[2]), "d"(y[3]), "d"(y[4]),
        "d"(y[5]), "d"(y[6]));
}

#else
#include "case.h"

void describe(Case& c) {
  auto a = c.integers<double>(16 * 28, -999999, 999999), b = c.integers<double>(28 * 8, -999999, 999999);
  auto d = c.integers<double>(16 * 8, -5000, 5000);
  c.launch(1, 32, a, b, d);
  c.reference([&] {
    for (int n = 0; n < 16 * 8; n++)
      for (int k = 0; k < 28; k++) d[n] += a[n / 8 * 28 + k] * b[8 * k + n % 8];
  });
}

#endif
