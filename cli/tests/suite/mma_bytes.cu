// Matrix products of 8-bit floats, dense and sparse.
// suite: core
// since: sm_89

#include "fragments.h"

#ifdef __CUDACC__

extern "C" __global__ void mma_bytes(Fragments* f) {
  f += threadIdx.x;
  DENSE(f, "m16n8k32.row.col.f32.e4m3.e5m2.f32", C4, A4, B2);
  DENSE(f, "m16n8k32.row.col.f16.e5m2.e4m3.f16", C2, A4, B2);
  DENSE(f, "m16n8k16.row.col.f32.e4m3.e4m3.f32", C4, A2, B1);
  SPARSE(f, "m16n8k64.row.col.f32.e5m2.e4m3.f32", C4, A4, B4, 0);
}

#else

void describe(Case& c) {
  Products products(c);
  products.add(16, 32, E4M3, E5M2, F32);
  products.add(16, 32, E5M2, E4M3, F16);
  products.add(16, 16, E4M3, E4M3, F32);
  products.add(16, 64, E5M2, E4M3, F32, 0);
  products.launch();
}

#endif
