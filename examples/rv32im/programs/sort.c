// Quicksort of small records, in four orders: recursion, function pointers, and narrow loads and stores.

#include "print.h"

enum { COUNT = 400 };

struct record {
  int16_t height;
  uint16_t weight;
  int8_t charge;
  uint8_t age;
};

typedef int order(const struct record *, const struct record *);

static int by_height(const struct record *a, const struct record *b) { return a->height < b->height; }
static int by_weight(const struct record *a, const struct record *b) { return a->weight < b->weight; }
static int by_charge(const struct record *a, const struct record *b) { return a->charge < b->charge; }
static int by_age(const struct record *a, const struct record *b) { return a->age > b->age; }

static void swap(struct record *a, struct record *b) {
  struct record kept = *a;
  *a = *b;
  *b = kept;
}

static void quicksort(struct record *start, struct record *end, order *is_before) {
  if (end - start < 2) return;
  struct record *middle = start;
  for (struct record *next = start; next < end - 1; next++) {
    if (is_before(next, end - 1)) swap(next, middle++);
  }
  swap(middle, end - 1);
  quicksort(start, middle, is_before);
  quicksort(middle + 1, end, is_before);
}

int main(void) {
  static order *const orders[] = {by_height, by_weight, by_charge, by_age};
  struct record records[COUNT];
  for (int i = 0; i < COUNT; i++) {
    uint32_t first = next_random(), second = next_random();
    records[i] = (struct record){(int16_t)first, (uint16_t)(first >> 16), (int8_t)second, (uint8_t)(second >> 8)};
  }
  for (int way = 0; way < 4; way++) {
    quicksort(records, records + COUNT, orders[way]);
    uint32_t hash = 0;
    for (int i = 0; i < COUNT; i++) hash = hash * 31 + (uint32_t)(records[i].height + records[i].charge);
    print("first height", records[0].height);
    print("last weight", records[COUNT - 1].weight);
    print("hash", (int32_t)hash);
  }
  return 0;
}
