// For kernels that run one warp's matrix products on fragments that the host lays out, as the PTX manual describes.
#pragma once

// What one lane gives to one product. The result replaces `c`.
struct alignas(16) Fragments {
  unsigned c[4], a[4], b[4], metadata, a_scales, b_scales;
};

#ifdef __CUDACC__

#define C2 "{%0, %1}"
#define C4 "{%0, %1, %2, %3}"
#define A1 "{%4}"
#define A2 "{%4, %5}"
#define A4 "{%4, %5, %6, %7}"
#define B1 "{%8}"
#define B2 "{%8, %9}"
#define B4 "{%8, %9, %10, %11}"

// Runs `name` on the fragments at `f`, and moves on to the next product's. `rest` may name %12 to %14.
#define PRODUCT(f, name, C, A, B, rest)                                                                        \
  asm volatile(name " " C ", " A ", " B ", " C rest ";"                                                        \
               : "+r"(f->c[0]), "+r"(f->c[1]), "+r"(f->c[2]), "+r"(f->c[3])                                    \
               : "r"(f->a[0]), "r"(f->a[1]), "r"(f->a[2]), "r"(f->a[3]), "r"(f->b[0]), "r"(f->b[1]),           \
                 "r"(f->b[2]), "r"(f->b[3]), "r"(f->metadata), "r"(f->a_scales), "r"(f->b_scales));            \
  f += 32
#define DENSE(f, name, C, A, B) PRODUCT(f, "mma.sync.aligned." name, C, A, B, "")
#define SPARSE(f, name, C, A, B, selector) \
  PRODUCT(f, "mma.sp::ordered_metadata.sync.aligned." name, C, A, B, ", %12, " #selector)

#else
#include "case.h"

// The type of a matrix's elements. Floats get small whole numbers, which make every order of summing exact.
struct Type {
  int bits;
  i64 least, most;
  int exponent_bits = 0, fraction_bits = 0;

  u32 encode(i64 x) const {
    if (exponent_bits == 0 || x == 0) return x & ((i64(1) << bits) - 1);
    int exponent = std::ilogb(double(x)), bias = (1 << (exponent_bits - 1)) - 1;
    u32 fraction = (std::abs(x) << fraction_bits >> exponent) - (1 << fraction_bits);
    return (u32(x < 0) << exponent_bits | (exponent + bias)) << fraction_bits | fraction;
  }
};

const Type F16{16, -5, 5, 5, 10}, BF16{16, -99, 99, 8, 7}, TF32{32, -99, 99, 8, 23}, F32{32, -5000, 5000, 8, 23};
const Type E4M3{8, -5, 5, 4, 3}, E5M2{8, -5, 5, 5, 2};
const Type S8{8, -128, 127}, U8{8, 0, 255}, S4{4, -8, 7}, U4{4, 0, 15}, BIT{1, 0, 1}, S32{32, -5000, 5000};
const Type NEAR_LIMIT{32, INT32_MAX - 5000, INT32_MAX};

enum Mode { WRAP, SATURATE, XOR };
const int DENSE = -1;

class Products {
 public:
  explicit Products(Case& c) : c_(c) {}

  // An m x k matrix times a k x 8 one. With a selector, half of A is zero and is not stored.
  void add(int m, int k, Type a_type, Type b_type, Type sum_type, int selector = DENSE, Mode mode = WRAP) {
    auto a = draw(m * k, a_type), b = draw(k * 8, b_type), sums = draw(m * 8, sum_type);
    Buffer<Fragments> warp(32);
    int per_word = 32 / a_type.bits;
    for (int row = 0; row < m; row++) {
      auto stored = selector == DENSE ? Buffer<i64>(&a[row * k], &a[row * k] + k)
                                      : thin_out(&a[row * k], row, k, a_type.bits, selector, warp);
      for (size_t i = 0; i < stored.size(); i++) {
        Fragments& holder = warp[row % 8 * 4 + i / per_word % 4];
        put(holder.a[row / 8 + i / per_word / 4 * (m / 8)], i % per_word, a_type, stored[i]);
      }
    }
    for (int column = 0; column < 8; column++)
      for (int i = 0; i < k; i++)
        put(warp[column * 4 + i / per_word % 4].b[i / per_word / 4], i % per_word, b_type, b[i * 8 + column]);
    append(inputs_, warp, sums, sum_type);

    for (int n = 0; n < m * 8; n++) {
      for (int i = 0; i < k; i++) {
        i64 x = a[n / 8 * k + i], y = b[i * 8 + n % 8];
        sums[n] += mode == XOR ? x ^ y : x * y;
      }
      if (mode == SATURATE) sums[n] = std::clamp<i64>(sums[n], INT32_MIN, INT32_MAX);
    }
    append(expected_, warp, sums, sum_type);
  }

  void launch() {
    c_.launch(1, 32, inputs_);
    c_.reference([&] { std::copy(expected_.begin(), expected_.end(), inputs_.begin()); });
  }

 private:
  Buffer<i64> draw(int count, Type type) { return c_.integers<i64>(count, type.least, type.most); }

  static void put(u32& word, int index, Type type, i64 x) { word |= type.encode(x) << index * type.bits; }

  static void append(Buffer<u32>& words, Buffer<Fragments> warp, const Buffer<i64>& sums, Type type) {
    for (size_t n = 0; n < sums.size(); n++) {
      int row = n / 8, column = n % 8, index = row / 8 * 2 + column % 2, per_word = 32 / type.bits;
      put(warp[row % 8 * 4 + column / 2].c[index / per_word], index % per_word, type, sums[n]);
    }
    words.insert(words.end(), (u32*)&warp[0], (u32*)(&warp[0] + 32));
  }

  // Clears half of each chunk of a row, notes in the metadata what is kept, and gives that.
  Buffer<i64> thin_out(i64* elements, int row, int k, int bits, int selector, Buffer<Fragments>& warp) {
    const int nibbles[] = {0b0100, 0b1110, 0b1000, 0b1100, 0b1001, 0b1101};
    int chunk = bits == 32 ? 2 : bits == 4 ? 8 : 4, chunks = k / chunk;
    Buffer<i64> kept;
    for (int n = 0; n < chunks; n++) {
      int nibble = nibbles[c_.bits() % (bits == 32 ? 2 : 6)];
      for (int i = 0; i < chunk; i++) {
        int quarter = i * 4 / chunk;
        if (quarter == nibble % 4 || quarter == nibble / 4) kept.push_back(elements[n * chunk + i]);
        else elements[n * chunk + i] = 0;
      }
      int lane = bits >= 16 ? selector * chunks / 4 + n / 4 : 2 * (selector + n / 8) + row / 8;
      int place = bits >= 16 ? row / 8 * 4 + n % 4 : n % 8;
      warp[row % 8 * 4 + lane].metadata |= u32(nibble) << 4 * place;
    }
    return kept;
  }

  Case& c_;
  Buffer<u32> inputs_, expected_;
};

#endif
