// Half arithmetic in which the compiler folds swizzles, signs and conversions into the instruction.
// suite: core
// since: sm_61

#ifdef __CUDACC__
#include <cuda_fp16.h>

extern "C" __global__ void half_forms(const __half2* pairs, const float* singles, __half2* halves, float* widened) {
  int i = threadIdx.x;
  __half2 a = pairs[3 * i], b = pairs[3 * i + 1], c = pairs[3 * i + 2];
  __half2* out = halves + 14 * i;
  out[0] = __hcmadd(a, b, c);
  out[1] = __hfma2(a, __halves2half2(b.x, __hneg(b.y)), c);
  out[2] = __hfma2(__high2half2(a), __habs2(__halves2half2(__hneg(b.y), b.x)), __hneg2(c));
  out[3] = __hadd2_sat(__hneg2(__habs2(a)), __low2half2(b));
  out[4] = __hmul2_rn(__half2half2(__hneg(__float2half_rz(singles[i]))), b);
  out[5] = __hfma2(a, __floats2half2_rn(0.1f, -3.3f), c);
  out[6] = __hlt2(__habs2(a), __hneg2(b));
  out[7] = __hbgt2(a, b) ? a : c;
  out[8] = __hmax2(__hneg2(a), __hmin2(b, c));
  out[9] = __h2div(a, b);
  // Pascal reads such a constant from memory, as a single.
  __half2 tenth = __float2half2_rn(0.1f);
  out[10] = __hfma2(a, tenth, c);
  out[11] = __hfma2(a, b, tenth);
  out[12] = __hgt2(a, tenth);
  out[13] = __hadd2_rn(__hmul2_sat(__habs2(a), tenth), tenth);
  widened[3 * i] = __half2float(__hmul_rn(a.y, b.x));
  widened[3 * i + 1] = __half2float(__hadd_rn(a.x, __hneg(b.y)));
  widened[3 * i + 2] = __half2float(__hfma(a.x, b.x, c.y));
}

#else
#include "case.h"

void describe(Case& c) {
  const int n = 256;
  auto pairs = c.reals<f16>(6 * n, -3, 3);
  auto singles = c.reals(n, -3, 3);
  auto halves = c.blank<f16>(28 * n);
  auto widened = c.blank<float>(3 * n);
  c.launch(1, n, pairs, singles, halves, widened);

  c.reference([&] {
    for (int i = 0; i < n; i++) {
      // Doubles hold these sums and products exactly, so each is rounded once.
      double a[2], b[2], addend[2];
      for (int lane : {0, 1})
        a[lane] = pairs[6 * i + lane], b[lane] = pairs[6 * i + 2 + lane], addend[lane] = pairs[6 * i + 4 + lane];
      double times_i[2] = {-b[1], b[0]}, conjugate[2] = {b[0], -b[1]}, constant[2] = {f16(0.1f), f16(-3.3f)};
      double step = std::ldexp(1, std::ilogb(singles[i]) - 10), truncated = std::trunc(singles[i] / step) * step;
      for (int lane : {0, 1}) {
        double x = a[lane], y = b[lane], z = addend[lane];
        double results[] = {a[1] * times_i[lane] + double(f16(a[0] * y + z)),
                            x * conjugate[lane] + z,
                            a[1] * std::abs(times_i[lane]) - z,
                            std::clamp(b[0] - std::abs(x), 0.0, 1.0),
                            -truncated * y,
                            x * constant[lane] + z,
                            double(std::abs(x) < -y),
                            a[0] > b[0] && a[1] > b[1] ? x : z,
                            std::max(-x, std::min(y, z)),
                            x / y,
                            x * constant[0] + z,
                            x * y + constant[0],
                            double(x > constant[0]),
                            double(f16(std::abs(x) * constant[0])) + constant[0]};
        for (int k = 0; k < 14; k++) halves[28 * i + 2 * k + lane] = f16(results[k]);
      }
      widened[3 * i] = f16(a[1] * b[0]);
      widened[3 * i + 1] = f16(a[0] - b[1]);
      widened[3 * i + 2] = f16(a[0] * b[0] + addend[1]);
    }
  });
}

#endif
