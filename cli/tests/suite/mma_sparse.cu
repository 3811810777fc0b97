// Matrix products with a sparse A, in each shape.
// suite: core
// since: sm_80

#include "fragments.h"

#ifdef __CUDACC__

extern "C" __global__ void mma_sparse(Fragments* f) {
  f += threadIdx.x;
  SPARSE(f, "m16n8k16.row.col.f32.f16.f16.f32", C4, A2, B2, 3);
  SPARSE(f, "m16n8k16.row.col.f32.bf16.bf16.f32", C4, A2, B2, 1);
  SPARSE(f, "m16n8k32.row.col.f16.f16.f16.f16", C2, A4, B4, 1);
  SPARSE(f, "m16n8k32.row.col.f32.bf16.bf16.f32", C4, A4, B4, 0);
  SPARSE(f, "m16n8k8.row.col.f32.tf32.tf32.f32", C4, A2, B2, 2);
  SPARSE(f, "m16n8k16.row.col.f32.tf32.tf32.f32", C4, A4, B4, 1);
  SPARSE(f, "m16n8k32.row.col.s32.s8.u8.s32", C4, A2, B2, 1);
  SPARSE(f, "m16n8k64.row.col.satfinite.s32.u8.s8.s32", C4, A4, B4, 0);
  SPARSE(f, "m16n8k64.row.col.s32.s4.u4.s32", C4, A2, B2, 1);
  SPARSE(f, "m16n8k128.row.col.s32.u4.s4.s32", C4, A4, B4, 0);
}

#else

void describe(Case& c) {
  Products products(c);
  products.add(16, 16, F16, F16, F32, 3);
  products.add(16, 16, BF16, BF16, F32, 1);
  products.add(16, 32, F16, F16, F16, 1);
  products.add(16, 32, BF16, BF16, F32, 0);
  products.add(16, 8, TF32, TF32, F32, 2);
  products.add(16, 16, TF32, TF32, F32, 1);
  products.add(16, 32, S8, U8, S32, 1);
  products.add(16, 64, U8, S8, NEAR_LIMIT, 0, SATURATE);
  products.add(16, 64, S4, U4, S32, 1);
  products.add(16, 128, U4, S4, S32, 0);
  products.launch();
}

#endif
