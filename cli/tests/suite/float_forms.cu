// Blackwell's float instructions: pairs of singles, mixed precision, three-way extrema and uniform arithmetic.
// suite: core
// since: sm_100

#ifdef __CUDACC__
#include <cuda_fp16.h>

extern "C" __global__ void float_forms(const float2* pairs, const ushort2* narrow, float s, float t, float2* results) {
  int i = threadIdx.x;
  float2 a = pairs[3 * i], b = pairs[3 * i + 1], c = pairs[3 * i + 2], *out = results + 9 * i;
  ushort2 h = narrow[i];
  float2 sum, fused, extrema;
#if __CUDA_ARCH__ >= 1000
  out[0] = __ffma2_rn({a.y, a.x}, {b.x, b.x}, {-c.x, -c.y});
  out[1] = __ffma2_rn({-a.x, a.y}, b, {c.y, -c.x});
  out[2] = __fadd2_rn({fabsf(a.x), fabsf(a.y)}, {-s, -t});
  out[3] = __fmul2_rn(a, {1.5f, 1.5f});
  asm("sub.rn.f32.f16 %0, %1, %2;" : "=f"(sum.x) : "h"(h.y), "f"(a.x));
  asm("add.rn.f32.bf16 %0, %1, %2;" : "=f"(sum.y) : "h"(h.x), "f"(a.y));
  asm("fma.rn.f32.f16 %0, %1, %2, %3;" : "=f"(fused.x) : "h"(h.x), "h"(h.y), "f"(b.x));
  asm("fma.rn.f32.bf16 %0, %1, %2, %3;" : "=f"(fused.y) : "h"(h.y), "h"(h.x), "f"(s));
  asm("max.abs.f32 %0, %1, %2, %3;" : "=f"(extrema.x) : "f"(a.x), "f"(b.x), "f"(c.x));
  asm("min.xorsign.abs.f32 %0, %1, %2;" : "=f"(extrema.y) : "f"(-a.y), "f"(b.y));
#else  // The suite's PTX is built for an older target.
  auto half = [](unsigned short bits) { return __half2float(__ushort_as_half(bits)); };
  auto bfloat = [](unsigned bits) { return __uint_as_float(bits << 16); };
  out[0] = {fmaf(a.y, b.x, -c.x), fmaf(a.x, b.x, -c.y)};
  out[1] = {fmaf(-a.x, b.x, c.y), fmaf(a.y, b.y, -c.x)};
  out[2] = {fabsf(a.x) - s, fabsf(a.y) - t};
  out[3] = {a.x * 1.5f, a.y * 1.5f};
  sum = {half(h.y) - a.x, bfloat(h.x) + a.y};
  fused = {fmaf(half(h.x), half(h.y), b.x), fmaf(bfloat(h.y), bfloat(h.x), s)};
  extrema = {fmaxf(fmaxf(fabsf(a.x), fabsf(b.x)), fabsf(c.x)), copysignf(fminf(fabsf(a.y), fabsf(b.y)), -a.y * b.y)};
#endif
  out[4] = sum, out[5] = fused, out[6] = extrema;
  float uniform = fmaf(s, t, blockIdx.x + 0.25f);
  out[7] = {a.x * fminf(uniform, -t), a.y * (s > t ? uniform : __fmul_rn(s, t))};
  out[8] = {b.x * (s - fabsf(t)), b.y * float(s <= uniform)};
}

#else
#include "case.h"

void describe(Case& c) {
  const int n = 128;
  const float s = 0.7f, t = -2.3f;
  auto pairs = c.reals(6 * n, -3, 3);
  auto narrow = c.reals<f16>(2 * n, -3, 3);
  auto results = c.blank<float>(18 * n);
  c.launch(1, n, pairs, narrow, s, t, results);

  c.reference([&] {
    auto as_bfloat = [](f16 bits) {
      float x = 0;
      std::memcpy((char*)&x + 2, &bits, 2);
      return x;
    };
    for (int i = 0; i < n; i++) {
      const float *a = &pairs[6 * i], *b = a + 2, *addend = a + 4, uniform = std::fma(s, t, 0.25f);
      const f16* h = &narrow[2 * i];
      float row[] = {std::fma(a[1], b[0], -addend[0]), std::fma(a[0], b[0], -addend[1]),
                     std::fma(-a[0], b[0], addend[1]), std::fma(a[1], b[1], -addend[0]),
                     std::abs(a[0]) - s, std::abs(a[1]) - t,
                     a[0] * 1.5f, a[1] * 1.5f,
                     float(h[1]) - a[0], as_bfloat(h[0]) + a[1],
                     std::fma(float(h[0]), float(h[1]), b[0]), std::fma(as_bfloat(h[1]), as_bfloat(h[0]), s),
                     std::max({std::abs(a[0]), std::abs(b[0]), std::abs(addend[0])}),
                     std::copysign(std::min(std::abs(a[1]), std::abs(b[1])), -a[1] * b[1]),
                     a[0] * std::min(uniform, -t), a[1] * (s > t ? uniform : s * t),
                     b[0] * (s - std::abs(t)), b[1] * float(s <= uniform)};
      std::copy(row, row + 18, &results[18 * i]);
    }
  });
}

#endif
