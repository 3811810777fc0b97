// Ampere's matrix products, in each shape and type but doubles.
// suite: core
// since: sm_80

#include "fragments.h"

#ifdef __CUDACC__

extern "C" __global__ void mma_large(Fragments* f) {
  f += threadIdx.x;
  DENSE(f, "m16n8k16.row.col.f32.f16.f16.f32", C4, A4, B2);
  DENSE(f, "m16n8k16.row.col.f16.f16.f16.f16", C2, A4, B2);
  DENSE(f, "m16n8k8.row.col.f32.bf16.bf16.f32", C4, A2, B1);
  DENSE(f, "m16n8k16.row.col.f32.bf16.bf16.f32", C4, A4, B2);
  DENSE(f, "m16n8k4.row.col.f32.tf32.tf32.f32", C4, A2, B1);
  DENSE(f, "m16n8k8.row.col.f32.tf32.tf32.f32", C4, A4, B2);
  DENSE(f, "m16n8k16.row.col.s32.u8.u8.s32", C4, A2, B1);
  DENSE(f, "m16n8k32.row.col.satfinite.s32.s8.s8.s32", C4, A4, B2);
  DENSE(f, "m16n8k32.row.col.s32.s4.s4.s32", C4, A2, B1);
  DENSE(f, "m16n8k64.row.col.s32.u4.s4.s32", C4, A4, B2);
  DENSE(f, "m8n8k128.row.col.s32.b1.b1.s32.and.popc", C2, A1, B1);
  DENSE(f, "m16n8k128.row.col.s32.b1.b1.s32.xor.popc", C4, A2, B1);
  DENSE(f, "m16n8k256.row.col.s32.b1.b1.s32.and.popc", C4, A4, B2);
}

#else

void describe(Case& c) {
  Products products(c);
  products.add(16, 16, F16, F16, F32);
  products.add(16, 16, F16, F16, F16);
  products.add(16, 8, BF16, BF16, F32);
  products.add(16, 16, BF16, BF16, F32);
  products.add(16, 4, TF32, TF32, F32);
  products.add(16, 8, TF32, TF32, F32);
  products.add(16, 16, U8, U8, S32);
  products.add(16, 32, S8, S8, NEAR_LIMIT, DENSE, SATURATE);
  products.add(16, 32, S4, S4, S32);
  products.add(16, 64, U4, S4, S32);
  products.add(8, 128, BIT, BIT, S32);
  products.add(16, 128, BIT, BIT, S32, DENSE, XOR);
  products.add(16, 256, BIT, BIT, S32);
  products.launch();
}

#endif
