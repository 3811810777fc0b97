// Kernels whose machine code has another shape than their PTX.
#include <cuda_pipeline_primitives.h>
#include <mma.h>

extern "C" __global__ void row_maximum(const float* rows, float* out, int length) {
  const float* row = rows + threadIdx.x * length;
  float greatest = -1e30f;
  for (int k = 0; k < length; k++) greatest = fmaxf(greatest, row[k]);
  out[threadIdx.x] = greatest;
}

extern "C" __global__ void half_filled(const uint4* in, unsigned* out) {
  __shared__ uint4 stage[64];
  __pipeline_memcpy_async(&stage[threadIdx.x], in + threadIdx.x, 16, 8);
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[threadIdx.x] = stage[threadIdx.x].y + stage[threadIdx.x].z;
}

extern "C" __global__ void transposed_factor(const __half* a, const __half* b, float* c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, b, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 16, mem_row_major);
}

extern "C" __global__ void rounded_down(float* x) { x[threadIdx.x] = __frcp_rd(x[threadIdx.x]); }

extern "C" __global__ void sum_of_powers(const float* x, float* out) {
  float sum = exp2f(x[threadIdx.x] * 0.125f);
  for (int distance = 16; distance > 0; distance /= 2) sum += __shfl_xor_sync(~0u, sum, distance);
  out[threadIdx.x] = sum;
}
