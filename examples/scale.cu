// The program that docs/tutorials/tuner.md edits.
#include <cstdio>

extern "C" __global__ void scale(unsigned* data, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) data[i] = data[i] * 10;
}

int main() {
  unsigned* data;
  if (cudaMallocManaged(&data, 4 * sizeof *data) != cudaSuccess) return puts("no GPU"), 1;
  for (unsigned i = 0; i < 4; i++) data[i] = i + 1;
  scale<<<1, 32>>>(data, 4);
  cudaDeviceSynchronize();
  printf("%u %u %u %u\n", data[0], data[1], data[2], data[3]);
}
