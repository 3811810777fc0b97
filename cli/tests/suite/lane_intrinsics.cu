// CUDA's intrinsics on the bytes and halves of a word, and its three-way minimums and maximums.
// suite: core

const unsigned RESULTS = 20;

#ifdef __CUDACC__

extern "C" __global__ void lane_intrinsics(const unsigned* in, unsigned* out) {
  unsigned a = in[3 * threadIdx.x], b = in[3 * threadIdx.x + 1], c = in[3 * threadIdx.x + 2];
  out += RESULTS * threadIdx.x;
  bool high, low;
  *out++ = __vibmax_s16x2(a, b, &high, &low);
  *out++ = 2 * high + low;
  *out++ = __vibmin_u16x2(a, b, &high, &low);
  *out++ = 2 * high + low;
  *out++ = __vimax_s16x2_relu(a, b);
  *out++ = __vimin3_s16x2_relu(a, b, c);
  *out++ = __vimax3_u16x2(a, b, c);
  *out++ = __vimin3_s32(a, b, c);
  *out++ = __viaddmax_s16x2(a, b, c);
  *out++ = __viaddmin_u16x2(a, b, c);
  *out++ = __viaddmin_s32_relu(a, b, c);
  *out++ = __viaddmax_u32(a, -b, c);
  *out++ = __vsub2(a, b);
  *out++ = __vaddss2(a, b);
  *out++ = __vsubus2(a, b);
  *out++ = __vsubss4(a, b);
  *out++ = __vaddus4(a, b);
  *out++ = __vmins4(a, b);
  *out++ = __vabsdiffs4(a, b);
  *out++ = __vsadu4(a, b);
}

#else
#include "case.h"

// Applies `f` to each lane of type T, and packs the low bits of its results.
template <class T, class F> u32 lanes(const u32* in, F f) {
  const int bits = 8 * sizeof(T);
  u64 packed = 0;
  for (int at = 0; at < 32; at += bits) {
    i64 result = f(i64(T(in[0] >> at)), i64(T(in[1] >> at)), i64(T(in[2] >> at)));
    packed |= (result & ((1ll << bits) - 1)) << at;
  }
  return packed;
}

#define LANES(T, result) lanes<T>(x, [](i64 a, i64 b, i64 c) -> i64 { return result; })

void describe(Case& c) {
  using std::clamp, std::max, std::min;
  const u32 threads = 128;
  auto in = c.random<u32>(3 * threads), out = c.blank<u32>(RESULTS * threads);
  for (u32 i = 0; i < threads / 2; i++) in[3 * i + 1] = in[3 * i] ^ (c.bits() & (i % 2 ? 0x8001 : 0x80010000));
  c.launch(1, threads, in, out);
  c.reference([&] {
    auto two_bits = [](u32 halves) { return halves >> 15 | (halves & 1); };
    u32* next = out.data();
    for (const u32* x = in.data(); x < in.data() + in.size(); x += 3) {
      *next++ = LANES(int16_t, max(a, b));
      *next++ = two_bits(LANES(int16_t, a >= b));
      *next++ = LANES(uint16_t, min(a, b));
      *next++ = two_bits(LANES(uint16_t, a <= b));
      *next++ = LANES(int16_t, max<i64>({a, b, 0}));
      *next++ = LANES(int16_t, max<i64>(min({a, b, c}), 0));
      *next++ = LANES(uint16_t, max({a, b, c}));
      *next++ = LANES(int32_t, min({a, b, c}));
      *next++ = LANES(int16_t, max<i64>(int16_t(a + b), c));
      *next++ = LANES(uint16_t, min<i64>(uint16_t(a + b), c));
      *next++ = LANES(int32_t, max<i64>(min<i64>(int32_t(a + b), c), 0));
      *next++ = LANES(u32, max<i64>(u32(a - b), c));
      *next++ = LANES(uint16_t, a - b);
      *next++ = LANES(int16_t, clamp<i64>(a + b, -32768, 32767));
      *next++ = LANES(uint16_t, max<i64>(a - b, 0));
      *next++ = LANES(int8_t, clamp<i64>(a - b, -128, 127));
      *next++ = LANES(u8, min<i64>(a + b, 255));
      *next++ = LANES(int8_t, min(a, b));
      *next++ = LANES(int8_t, std::abs(a - b));
      u32 gaps = LANES(u8, std::abs(a - b));
      *next++ = u8(gaps) + u8(gaps >> 8) + u8(gaps >> 16) + u8(gaps >> 24);
    }
  });
}

#endif
