// Turing's matrix products: halves, bytes, nibbles and bits.
// suite: core
// since: sm_75

#include "fragments.h"

#ifdef __CUDACC__

extern "C" __global__ void mma_small(Fragments* f) {
  f += threadIdx.x;
  DENSE(f, "m16n8k8.row.col.f32.f16.f16.f32", C4, A2, B1);
  DENSE(f, "m16n8k8.row.col.f16.f16.f16.f16", C2, A2, B1);
  DENSE(f, "m8n8k16.row.col.s32.s8.u8.s32", C2, A1, B1);
  DENSE(f, "m8n8k16.row.col.satfinite.s32.u8.s8.s32", C2, A1, B1);
  DENSE(f, "m8n8k32.row.col.s32.s4.u4.s32", C2, A1, B1);
  DENSE(f, "m8n8k32.row.col.satfinite.s32.u4.s4.s32", C2, A1, B1);
  DENSE(f, "m8n8k128.row.col.s32.b1.b1.s32.xor.popc", C2, A1, B1);
}

#else

void describe(Case& c) {
  Products products(c);
  products.add(16, 8, F16, F16, F32);
  products.add(16, 8, F16, F16, F16);
  products.add(8, 16, S8, U8, NEAR_LIMIT);
  products.add(8, 16, U8, S8, NEAR_LIMIT, DENSE, SATURATE);
  products.add(8, 32, S4, U4, S32);
  products.add(8, 32, U4, S4, NEAR_LIMIT, DENSE, SATURATE);
  products.add(8, 128, BIT, BIT, S32, DENSE, XOR);
  products.launch();
}

#endif
