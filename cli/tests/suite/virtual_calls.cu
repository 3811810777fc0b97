// Objects on the device's heap, with virtual functions that lanes call apart from each other.
// suite: core

#ifdef __CUDACC__

struct Shape {
  __device__ virtual unsigned area() const = 0;
  __device__ virtual ~Shape() {}
};

struct Square : Shape {
  unsigned side;
  __device__ Square(unsigned side) : side(side) {}
  __device__ unsigned area() const override { return side * side; }
};

struct Stack : Shape {
  Shape *top, *bottom;
  __device__ Stack(Shape* top, Shape* bottom) : top(top), bottom(bottom) {}
  __device__ unsigned area() const override { return top->area() + 2 * bottom->area(); }
  __device__ ~Stack() override {
    delete top;
    delete bottom;
  }
};

extern "C" __global__ void virtual_calls(const unsigned* in, unsigned* out) {
  unsigned value = in[threadIdx.x];
  Shape* shape = new Square(value);
  for (unsigned k = 0; k < value % 4; k++) shape = new Stack(shape, new Square(k + 1));
  out[threadIdx.x] = __shfl_xor_sync(~0u, shape->area(), 1);
  delete shape;
}

#else
#include "case.h"

void describe(Case& c) {
  const u32 n = 64;
  auto in = c.integers<u32>(n, 0, 999), out = c.blank<u32>(n);
  c.launch(1, n, in, out);
  c.reference([&] {
    for (u32 i = 0; i < n; i++) {
      out[i ^ 1] = in[i] * in[i];
      for (u32 k = 1; k <= in[i] % 4; k++) out[i ^ 1] += 2 * k * k;
    }
  });
}

#endif
