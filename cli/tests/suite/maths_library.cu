// CUDA's maths library and its fast intrinsics, which rest on every function of `MUFU`.
// suite: core

#ifdef __CUDACC__

extern "C" __global__ void maths_library(const float* inputs, float* accurate, float* fast, double* doubles, double* exact) {
  int i = threadIdx.x;
  float x = inputs[2 * i], y = inputs[2 * i + 1], size = fabsf(x);
  accurate += 6 * i, fast += 5 * i, doubles += 4 * i, exact += 4 * i;
  accurate[0] = sinf(1e5f * x);
  accurate[1] = powf(size, 9 * y);
  accurate[2] = erfcf(x);
  accurate[3] = tanhf(x);
  accurate[4] = cbrtf(x);
  accurate[5] = atan2f(x, y);
  fast[0] = __sinf(x);
  fast[1] = __cosf(x);
  fast[2] = __log2f(size);
  fast[3] = __expf(x);
  fast[4] = __fdividef(x, y);
  doubles[0] = exp(100.0 * x);
  doubles[1] = log(double(size));
  doubles[2] = pow(double(size), double(y));
  doubles[3] = rsqrt(double(size));
  exact[0] = double(x) / double(y);
  exact[1] = sqrt(double(size));
  exact[2] = x * 1e-37f / y;
  exact[3] = sqrtf(size);
}

#else
#include "case.h"

void describe(Case& c) {
  const int n = 256;
  auto inputs = c.reals(2 * n, -3.14, 3.14);
  auto accurate = c.blank<float>(6 * n), fast = c.blank<float>(5 * n);
  auto doubles = c.blank<double>(4 * n), exact = c.blank<double>(4 * n);
  c.launch(1, n, inputs, accurate, fast, doubles, exact);

  // The loosest of CUDA's documented bounds in each buffer, with room for the reference's own rounding.
  c.tolerance(accurate, 1e-44, 5 * 0x1p-23);
  c.tolerance(fast, 0x1p-21, 6 * 0x1p-23);
  c.tolerance(doubles, 0, 3 * 0x1p-52);
  c.reference([&] {
    auto put = [](auto& buffer, int row, std::initializer_list<double> values) {
      std::copy(values.begin(), values.end(), &buffer[row * values.size()]);
    };
    for (int i = 0; i < n; i++) {
      float x = inputs[2 * i], y = inputs[2 * i + 1];
      double wide = x, size = std::abs(x);
      put(accurate, i, {std::sin(double(1e5f * x)), std::pow(size, 9 * y), std::erfc(wide), std::tanh(wide),
                        std::cbrt(wide), std::atan2(wide, y)});
      put(fast, i, {std::sin(wide), std::cos(wide), std::log2(size), std::exp(wide), wide / y});
      put(doubles, i, {std::exp(100 * wide), std::log(size), std::pow(size, y), double(1 / sqrtl(size))});
      put(exact, i, {wide / y, std::sqrt(size), x * 1e-37f / y, std::sqrt(std::abs(x))});
    }
  });
}

#endif
