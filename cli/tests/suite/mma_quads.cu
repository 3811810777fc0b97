// Volta's m8n8k4 product, four to a warp, with each layout of the factors and each type of the sums.
// suite: core
// since: sm_70

// What one lane gives to one product. The result replaces `c`.
struct Quad {
  unsigned c[8], a[2], b[2];
};

#ifdef __CUDACC__

#define HALVES "{%0, %1, %2, %3}"
#define SINGLES "{%0, %1, %2, %3, %4, %5, %6, %7}"
#define PRODUCT(q, name, D, C)                                                                              \
  asm volatile("mma.sync.aligned.m8n8k4." name " " D ", {%8, %9}, {%10, %11}, " C ";"                       \
               : "+r"(q->c[0]), "+r"(q->c[1]), "+r"(q->c[2]), "+r"(q->c[3]), "+r"(q->c[4]), "+r"(q->c[5]),  \
                 "+r"(q->c[6]), "+r"(q->c[7])                                                               \
               : "r"(q->a[0]), "r"(q->a[1]), "r"(q->b[0]), "r"(q->b[1]));                                   \
  q += 32

extern "C" __global__ void mma_quads(Quad* q) {
  q += threadIdx.x;
  PRODUCT(q, "row.col.f32.f16.f16.f32", SINGLES, SINGLES);
  PRODUCT(q, "col.row.f32.f16.f16.f16", SINGLES, HALVES);
  PRODUCT(q, "row.row.f16.f16.f16.f16", HALVES, HALVES);
  PRODUCT(q, "col.col.f16.f16.f16.f16", HALVES, HALVES);
}

#else
#include "case.h"

struct Product {
  bool a_by_rows, b_by_rows, single_d, single_c;
};

template <class T> void put(u32* fragment, int index, int x) {
  T element = x;
  std::memcpy((char*)fragment + index * sizeof element, &element, sizeof element);
}

// Gives `lane` its share of an 8 x 8 matrix of sums.
void put_sums(u32* fragment, int lane, const Buffer<int>& sums, bool is_single) {
  int upper = lane / 16 * 4;
  for (int i = 0; i < 8; i++) {
    if (is_single) put<float>(fragment, i, sums[8 * (upper + (lane & 1) + (i & 2)) + (i & 4) + (lane & 2) + (i & 1)]);
    else put<f16>(fragment, i, sums[8 * (upper + lane % 4) + i]);
  }
}

void describe(Case& c) {
  const Product products[] = {{1, 0, 1, 1}, {0, 1, 1, 0}, {1, 1, 0, 0}, {0, 0, 0, 0}};
  Buffer<u32> words(4 * 32 * sizeof(Quad) / 4), expected = words;
  for (int n = 0; n < 16; n++) {
    Product p = products[n / 4];
    auto a = c.integers<int>(8 * 4, -9, 9), b = c.integers<int>(4 * 8, -9, 9);
    auto addend = c.integers<int>(8 * 8, -99, 99), sums = addend;
    for (int i = 0; i < 64; i++)
      for (int k = 0; k < 4; k++) sums[i] += a[i / 8 * 4 + k] * b[8 * k + i % 8];
    for (int member = 0; member < 8; member++) {
      int t = member % 4, upper = member - t, lane = 4 * upper + n % 4 * 4 + t;
      Quad &before = ((Quad*)words.data())[n / 4 * 32 + lane], &after = ((Quad*)expected.data())[n / 4 * 32 + lane];
      for (int i = 0; i < 4; i++) {
        put<f16>(before.a, i, p.a_by_rows ? a[4 * (upper + t) + i] : a[4 * (upper + i) + t]);
        put<f16>(before.b, i, p.b_by_rows ? b[8 * t + upper + i] : b[8 * i + upper + t]);
      }
      put_sums(before.c, lane, addend, p.single_c);
      after = before;
      put_sums(after.c, lane, sums, p.single_d);
    }
  }
  c.launch(1, 32, words);
  c.reference([&] { std::copy(expected.begin(), expected.end(), words.begin()); });
}

#endif
