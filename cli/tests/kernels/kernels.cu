// The kernels that the tests run. `build.sh` makes the cubins and the PTX beside this file.

extern "C" __global__ void mul_add(const unsigned* a, const unsigned* b, const unsigned* c, unsigned* out, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = a[i] * b[i] + c[i];
}

__constant__ float weights[2];

// Each thread mixes its element with the one opposite, which another warp loaded.
extern "C" __global__ void mirror(float* data) {
  __shared__ float tile[64];
  tile[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  data[threadIdx.x] = fmaf(tile[63 - threadIdx.x], weights[0], weights[1]);
}

extern "C" __global__ void shuffles(unsigned* out) {
  unsigned lane = threadIdx.x, value = 100 + lane;
  out[lane] = __shfl_sync(~0u, value, 11, 8);
  out[lane + 32] = __shfl_up_sync(~0u, value, 3, 16);
  out[lane + 64] = __shfl_down_sync(~0u, value, 5, 16);
  out[lane + 96] = __shfl_xor_sync(~0u, value, 6);
}

__device__ __noinline__ unsigned horner(unsigned x, unsigned rounds) {
  unsigned sum = 1;
#pragma unroll 1
  for (unsigned i = 0; i < rounds; i++) sum = sum * x + i;
  return sum;
}

// The threads leave the subroutine at different times, and call it from two places.
extern "C" __global__ void calls(unsigned* out, unsigned x) {
  unsigned value = horner(x, threadIdx.x);
  if (threadIdx.x > 20) value = horner(value, 3);
  out[threadIdx.x] = value;
}

// A dense `switch` becomes a jump table and an indirect branch.
extern "C" __global__ void jumps(int* data, int choice) {
  int value = data[threadIdx.x];
  switch (choice) {
    case 0: value = __shfl_xor_sync(~0u, value, 1); break;
    case 1: value = value * value + data[3]; break;
    case 2: value += data[9] >> 2; break;
    case 3: value = data[value] * 7; break;
    case 4: value = data[value + 1] - data[5]; break;
    case 5: value = horner(value, 3); break;
  }
  data[threadIdx.x] = value;
}

#if __CUDA_ARCH__ >= 750
// Each lane gets its fragments of A, B and C from memory, and leaves its fragment of D where C's was.
extern "C" __global__ void mma(const uint2* a, const unsigned* b, float4* c) {
  uint2 x = a[threadIdx.x];
  float4 z = c[threadIdx.x];
  asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
      : "+f"(z.x), "+f"(z.y), "+f"(z.z), "+f"(z.w)
      : "r"(x.x), "r"(x.y), "r"(b[threadIdx.x]));
  c[threadIdx.x] = z;
}
#endif
