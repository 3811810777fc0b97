// A kernel with a C++ name, for the tests of fatbins and host files.

template <class T>
__global__ void scale(T* data, T factor) {
  data[threadIdx.x] *= factor;
}

template __global__ void scale<int>(int*, int);
