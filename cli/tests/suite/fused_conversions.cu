// Conversions that the compiler merges with a sign change, a part of a word, a clamp or a packing. The first few work
// on parameters, so that sm_120 does them on its uniform datapath.
// suite: core

#ifdef __CUDACC__
#include <cuda_fp16.h>
#define BOTH __device__
using Half = __half;
#else
#include "case.h"
#define BOTH
using Half = f16;
#endif

const int RESULTS = 16;

template <class To, class From> BOTH To bits_as(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

BOTH int held(int x, int least, int most) { return x < least ? least : x > most ? most : x; }
BOTH unsigned bits(float x) { return bits_as<unsigned>(x); }
BOTH unsigned halves(float high, float low) {
  return unsigned(bits_as<unsigned short>(Half(high))) << 16 | bits_as<unsigned short>(Half(low));
}

// As cvt.pack, which Turing brought.
BOTH unsigned signed_bytes(int high, int low, unsigned rest) {
#if __CUDA_ARCH__ >= 750
  asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %0;" : "+r"(rest) : "r"(high), "r"(low));
  return rest;
#else
  return rest << 16 | (held(high, -128, 127) & 255) << 8 | (held(low, -128, 127) & 255);
#endif
}

BOTH int positive(int x) { return x < 0 ? 0 : x; }

BOTH void convert(float x, float y, int n, float scale, int count, unsigned* out) {
  out[0] = int(scale) + unsigned(floorf(scale)) + bits(float(count)) + bits(float((signed char)(count >> 8)));
  out[1] = halves(scale, float(unsigned(count)));
  out[2] = int(-fabsf(x));
  out[3] = bits(float((signed char)(n >> 16))) ^ bits(float((unsigned char)(n >> 24)));
  out[4] = bits(float(short(n >> 16))) ^ bits(float((unsigned short)(n >> 16)) * 3);
  out[5] = bits(float(-n)) + bits(float(n < 0 ? -n : n));
  out[6] = halves(-x, fabsf(y));
  out[7] = int(float(bits_as<Half>((unsigned short)(out[6] >> 16))));
  out[8] = bits(float(-double(x) * y));
  out[9] = bits(ceilf(-x)) ^ bits(rintf(fabsf(y)));
  out[10] = signed_bytes(int(x), int(y), n);
  out[11] = signed_bytes(positive(int(rintf(x))), positive(int(rintf(y))), unsigned(n) >> 16);
  out[12] = signed_bytes(positive(n >> 23), positive(short(n) >> 7), unsigned(n) >> 16);
  out[13] = held(n >> 22, -128, 127) + held(n >> 14, 0, 65535);
  out[14] = bits(float(-(long long)(n) * count));
  out[15] = (long long)(-double(x) * 1e9) >> 8;
}

#ifdef __CUDACC__

extern "C" __global__ void fused_conversions(const float2* floats, const int* integers, unsigned* out, float scale, int count) {
  int i = threadIdx.x;
  convert(floats[i].x, floats[i].y, integers[i], scale, count, out + RESULTS * i);
}

#else

void describe(Case& c) {
  const int threads = 128, count = 0x1234c567;
  const float scale = 1234.75f;
  auto floats = c.reals(2 * threads, -200, 200);
  auto integers = c.random<int>(threads);
  auto out = c.blank<u32>(RESULTS * threads);
  c.launch(1, threads, floats, integers, out, scale, count);
  c.reference([&] {
    for (int i = 0; i < threads; i++) convert(floats[2 * i], floats[2 * i + 1], integers[i], scale, count, &out[RESULTS * i]);
  });
}

#endif
